"""A saved model in a browser, and over HTTP."""
