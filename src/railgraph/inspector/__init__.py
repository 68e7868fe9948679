"""The local web page that shows stored runs."""
