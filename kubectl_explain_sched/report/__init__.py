"""The Report, and the forms in which it is printed."""
