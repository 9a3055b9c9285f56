"""One module for each upstream plugin, under its upstream name."""
