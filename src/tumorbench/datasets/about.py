"""What a dataset is. It travels with the store and with every checkpoint."""

from tumorbench.records import Record


class About(Record):
    name: str
    title: str
    credit: str
    licence: str
    synthetic: bool = False
    private: bool = False  # ids, file names and pictures must stay out of anything that is shared
