import openpyxl
import pytest

from tumorbench.datasets.finding import input_files
from tumorbench.datasets.layout import open_dataset
from tumorbench.datasets.reading import Reading
from tumorbench.errors import UserError

TRUTH = [
    ["img/é 2.png", "notumor", "007", "", "train"],
    ["img/1.png", "glioma", "8", "m/1.png", "train"],
    ["img/3.png", "glioma", "P 9", "", "train"],
]
PLAIN = "path,label,patient,mask,split\n" + "".join(",".join(row) + "\n" for row in TRUTH)


@pytest.fixture
def write(tmp_path, write_images):
    write_images(tmp_path, ["img/1.png", "img/é 2.png", "img/3.png", "m/1.png"])

    def write_manifest(text, encoding="utf-8"):
        (tmp_path / "manifest.csv").write_bytes(text.encode(encoding))
        return tmp_path / "manifest.csv"

    return write_manifest


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace(",", ";").replace("\n", "\r\n").replace("/", "\\") + ";;;;\r\n\r\n",
        PLAIN.replace(",", "\t").replace("\n", "\r"),
        PLAIN.replace(",", " , ").replace("img/", "./img/"),
        PLAIN.replace("path,label,patient", "PATH,Label,Patient ID").replace("notumor", "No Tumor"),
        PLAIN.replace("train", "Training").replace("\n", ",,\n\n"),
        "sep=;\nOur scans, 2024;;\n\n" + PLAIN.replace(",", ";"),
        "\n".join(",".join(f'"{cell}"' for cell in line.split(",")[::-1]) for line in PLAIN.splitlines()),
        PLAIN.replace("path,label,patient,mask", "File name,Diagnosis,MRN,mask_path"),
        PLAIN.replace("split\n", "split,class\n"),
        PLAIN + PLAIN,
    ],
)
def test_as_spreadsheets_save_it(write, text):
    assert open_dataset(write(text)).table.to_numpy().tolist() == TRUTH


def test_a_folder_or_zip_follows_its_manifest(
    tmp_path, tmp_path_factory, write, write_images, zip_folder, caplog
):
    write(PLAIN)
    write_images(tmp_path, ["img/forgotten.png"])
    for path in (tmp_path, zip_folder(tmp_path, tmp_path_factory.mktemp("zip") / "a.zip", "wrapper/")):
        caplog.clear()
        dataset = open_dataset(path)
        assert dataset.table.to_numpy().tolist() == TRUTH
        assert dataset.image(0).max() == 1
        assert caplog.text.rstrip().endswith("img/forgotten.png")


def test_every_fault_is_named_with_its_line(write):
    lines = [
        "path,label,split",
        "img/1.png,a,train",
        "",
        "img/1.png,b,train",
        "gone.png,a,test",
        "img/3.png,,tset",
    ]
    with pytest.raises(UserError) as error:
        open_dataset(write("\n".join([*lines, ",a,test"])))
    assert [line.strip() for line in str(error.value).splitlines()[1:]] == [
        "line 2: img/1.png is listed with more than one label: 'a' (line 2) and 'b' (line 4)",
        "line 5: there is no file gone.png (paths are relative to the manifest)",
        "line 6: img/3.png has no label, though other rows have one",
        "line 6: the split is 'tset'; write train, val or test",
        "line 7: no path",
    ]


@pytest.mark.parametrize(
    ("text", "encoding", "message"),
    [
        ("file,filename,label\nimg/1.png,1.png,a", "utf-8", "more than one path column: file and filename"),
        ("path,label\nimg/1.png,a\nimg/3.png,#N/A", "utf-8", "line 3: img/3.png has no label"),
        ("", "utf-8", "no column named path"),
        ("path,kind\nimg/1.png,a", "utf-8", "no column named label"),
        ("path,label,Label\nimg/1.png,a,b", "utf-8", "more than one label column"),
        ("path,label,patient\nimg/1.png,a,1.23450E+11", "utf-8", "line 2: a spreadsheet has rounded"),
        ("path,label\n", "utf-8", "lists no images"),
        ("path,label\nimg/1.png,glioma, low grade", "utf-8", "more cells than headings"),
        ('path,label\nimg/1.png,"a\nimg/3.png,b\n', "utf-8", "quot"),
    ],
)
def test_unusable_manifests(write, text, encoding, message):
    with pytest.raises(UserError, match=message):
        open_dataset(write(text, encoding))


def test_other_columns_are_kept_and_named(write):
    dataset = open_dataset(write("ward,path,label,Sex\n1,img/1.png,a,F"))
    assert dataset.other_columns.to_dict("list") == {"ward": ["1"], "Sex": ["F"]}
    assert "ward, Sex" in str(Reading.of(dataset))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_excels_encodings(write, encoding):
    assert open_dataset(write(PLAIN, encoding)).table.to_numpy().tolist() == TRUTH


def test_a_workbook_with_a_title_numbers_and_other_sheets(tmp_path, write):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the cohort"])
    sheet = book.create_sheet("Scans")
    for row in [[], ["Our scans"], PLAIN.splitlines()[0].split(","), *TRUTH]:
        sheet.append([None, *(8 if cell == "8" else cell or None for cell in row)])
    book.save(tmp_path / "list.xlsx")
    assert open_dataset(tmp_path / "list.xlsx").table.to_numpy().tolist() == TRUTH
    book.copy_worksheet(sheet)
    book.save(tmp_path / "list.xlsx")
    with pytest.raises(UserError, match="several sheets: Scans, Scans Copy"):
        open_dataset(tmp_path / "list.xlsx")
    (tmp_path / "list.xlsx").write_text("not a workbook")
    with pytest.raises(UserError, match=r"list\.xlsx cannot be read"):
        open_dataset(tmp_path / "list.xlsx")


def test_a_merged_cell_gives_its_patient_to_every_row(tmp_path, write):
    book = openpyxl.Workbook()
    for row in [
        ["path", "label", "patient"],
        ["img/1.png", "a", "P1"],
        ["img/3.png", "a"],
        ["m/1.png", "b", "P2"],
    ]:
        book.active.append(row)
    book.active.merge_cells("C2:C3")
    book.save(tmp_path / "list.xlsx")
    assert list(open_dataset(tmp_path / "list.xlsx").table["patient"]) == ["P1", "P1", "P2"]


def test_input_files(tmp_path, write):
    names = ["manifest.csv", "img/é 2.png", "img/1.png", "img/3.png", "m/1.png"]
    assert input_files(write(PLAIN)) == [tmp_path / name for name in names]
    assert set(input_files(tmp_path)) >= {tmp_path / name for name in names}
