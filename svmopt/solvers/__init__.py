"""Ways to find an answer. Whether it is right is for `svmopt.certificates` to say."""
