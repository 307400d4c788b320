"""A file in `custom/`, as the plan found it."""

from pathlib import Path

from tumorbench import paths
from tumorbench.errors import refuse
from tumorbench.files import sha256
from tumorbench.models.run import Code
from tumorbench.pipeline.fingerprint import PACKAGE, Fingerprint
from tumorbench.records import Record
from tumorbench.settings.custom import is_table


class Custom(Record):
    """A network is copied whole, so its file can be edited while it trains."""

    file: str
    checksum: str
    code: Code | None = None  # None for a table of predictions
    uses: Fingerprint | None = None  # what the code imports

    @classmethod
    def of(cls, file: Path) -> "Custom":
        name = (paths.CUSTOM / file.name).as_posix()
        if is_table(file):
            return cls(file=name, checksum=sha256(file))
        code, found = Code.read(file), Fingerprint.of(file)
        itself = file.as_posix(), file.with_name("__init__.py").as_posix()
        imported = {other: checksum for other, checksum in found.code.items() if other not in itself}
        refuse(
            f"{name} must stand alone, since its checkpoint carries no other file. Copy in its imports from",
            [other for other in imported if not Path(other).is_relative_to(PACKAGE)],
        )
        return cls(
            file=name, checksum=sha256(file), code=code, uses=found.model_copy(update={"code": imported})
        )
