"""A model's size and arithmetic, as they are stored."""

from tumorbench.records import Record


class Cost(Record):
    parameters: int
    gflops: float
    blocks: int | None  # of a transformer
    counted: str  # what the GFLOPs cover
