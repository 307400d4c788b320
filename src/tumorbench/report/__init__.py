"""Charts, picture panels and the HTML report."""
