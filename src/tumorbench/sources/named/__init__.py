"""One file for each dataset, named as `dataset` names it. Each defines `SOURCE`."""
