"""Kaggle's Brain Tumor MRI Dataset. Most of its tumours are copies of Figshare's slices."""

from functools import partial

from tumorbench.datasets.about import About
from tumorbench.sources.download import from_kaggle
from tumorbench.sources.source import Source

SOURCE = Source(
    About(
        name="kaggle",
        title="Kaggle Brain Tumor MRI Dataset, version 2",
        credit="Masoud Nickparvar, kaggle.com/datasets/masoudnickparvar/brain-tumor-mri-dataset",
        licence="CC BY 4.0",
    ),
    page="https://www.kaggle.com/datasets/masoudnickparvar/brain-tumor-mri-dataset/versions/2",
    size="about 170 MB",
    archives={"kaggle-v2.zip": partial(from_kaggle, "masoudnickparvar", "brain-tumor-mri-dataset", 2)},
    reference="figshare",
    images={"train": (1400, 1400, 1400, 1400), "test": (400, 400, 400, 400)},
)
