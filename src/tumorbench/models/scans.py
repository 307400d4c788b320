"""The numbers behind learning from whole scans and answering for them. The methods text quotes them."""

LEAST_LESION = 0.1  # of a scan's largest. A slice with less only grazes the lesion, and is left out
# Small bags put several scans into a step. Whole ones gave too few labels a step to learn from.
SPREAD, SUSPECTS = 4, 2
BAG = SPREAD + SUSPECTS
RUN = 0.08  # of a scan's slices, about 10 mm. A lesion persists that far, and a false alarm seldom does
