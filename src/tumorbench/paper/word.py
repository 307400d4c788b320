"""The tables as a Word document."""

import io

import docx
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement, parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Mm, Pt, RGBColor
from docx.table import _Row

from tumorbench.paper.tables import Table


def word_document(title: str, tables: list[Table]) -> bytes:
    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    page = document.sections[0]
    page.page_width, page.page_height = Mm(210), Mm(297)
    page.left_margin = page.right_margin = Mm(18)
    for name, size in (("Normal", 9), ("Caption", 9), ("Heading 1", 14)):
        font = document.styles[name].font
        font.name, font.size, font.color.rgb = "Arial", Pt(size), RGBColor(0, 0, 0)
    document.styles["Caption"].font.bold = False
    document.styles["Normal"].paragraph_format.space_after = Pt(2)
    document.add_heading(title)
    for number, table in enumerate(tables, 1):
        caption = document.add_paragraph(f"Table {number}. {table.caption}", "Caption").paragraph_format
        caption.space_before, caption.keep_with_next = Pt(16), True
        rows = list(document.add_table(len(table.rows) + 1, len(table.headings)).rows)
        for row, texts in zip(rows, (table.headings, *table.rows), strict=True):
            _fill(row, texts, table.labels, is_heading=row is rows[0])
            row._tr.get_or_add_trPr().append(OxmlElement("w:cantSplit"))  # over two pages
        rows[0]._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))  # repeated on each page
        _rule(rows[0], "top", "bottom")
        _rule(rows[-1], "bottom")
    document.save(content := io.BytesIO())
    return content.getvalue()


def _fill(row: _Row, texts: list[str], labels: int, is_heading: bool) -> None:
    for place, (cell, text) in enumerate(zip(row.cells, texts, strict=True)):
        (paragraph,) = cell.paragraphs
        paragraph.add_run(text if place < labels else text.replace(" (", "\n(")).bold = is_heading
        paragraph.alignment = WD_ALIGN_PARAGRAPH.LEFT if place < labels else WD_ALIGN_PARAGRAPH.RIGHT
        paragraph.paragraph_format.keep_with_next = is_heading


def _rule(row: _Row, *sides: str) -> None:
    """python-docx has no call for borders."""
    lines = "".join(f'<w:{side} w:val="single" w:sz="6"/>' for side in sides)
    for cell in row.cells:
        cell._tc.get_or_add_tcPr().append(parse_xml(f"<w:tcBorders {nsdecls('w')}>{lines}</w:tcBorders>"))
