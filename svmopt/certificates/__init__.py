"""Judge an answer from the data and the answer alone. Nothing here knows how it was found."""
