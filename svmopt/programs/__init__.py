"""Every SVM as one hinge program, so that the engine, the finish and the certificate are written once."""
