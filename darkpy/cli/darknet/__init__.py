"""Darknet's own command line, with the text and files of AlexeyAB's fork. One module a command."""
