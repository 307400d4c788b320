"""The user's own scans, which `source` names."""

from tumorbench.datasets.about import About
from tumorbench.sources.source import Source

SOURCE = Source(
    About(name="own", title="Own data", credit="Supplied by the user", licence="Not stated", private=True)
)
