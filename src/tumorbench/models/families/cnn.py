"""The hybrid paper's baseline CNN."""

from itertools import pairwise

from torch import Tensor, nn

from tumorbench.models.base import Classifier, Task, conv_block, in_float32
from tumorbench.models.settings import Dropout, ModelSettings


class Settings(ModelSettings):
    dropout: Dropout = 0.5


class Model(Classifier):
    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings)
        self.blocks = nn.Sequential(
            *(
                nn.Sequential(conv_block(inputs, outputs, nn.ReLU), nn.MaxPool2d(2))
                for inputs, outputs in pairwise((1, 32, 64, 128, 256))
            )
        )
        self.hidden = nn.Sequential(
            nn.Flatten(),
            nn.Linear(256 * (settings.size // 16) ** 2, 512),
            nn.ReLU(),
            nn.Dropout(settings.dropout),
        )
        self.head = nn.Linear(512, task.classes)

    def forward(self, images: Tensor) -> Tensor:
        return in_float32(self.head, self.hidden(self.blocks(images)))

    def layers(self) -> dict[str, nn.Module]:
        return {"early": self.blocks[1], "middle": self.blocks[2], "last": self.blocks[3]}
