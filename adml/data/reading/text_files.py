"""The rows of a CSV or TSV file."""

import codecs
import csv
import gzip
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO

from bs4 import UnicodeDammit

from adml.data.questions import Answer, OpenQuestions, Question
from adml.data.reading.settings import Reading

SAMPLE_ROWS = 60
WESTERN = "cp1252"

_SAMPLE_BYTES = 4 * 2**20
_OFFERED = ("gbk", "cp1251", "cp1250", "shift_jis", "euc_kr", "big5", "cp1253", "mac-roman", WESTERN)
_ACCENTED = "(çã|çõ|ÇÃ|ÇÕ|[äöü]ß|ää|öö|éé|[À-ÏÑ-ÖØ-Üß-ïñ-öø-üÿŒœ])"
# What Western text has besides ASCII. Other scripts decode as Windows-1252 too, but do not fit this.
_WESTERN_TEXT = re.compile(
    rf"(?<=[A-Za-z]){_ACCENTED}|{_ACCENTED}(?=[A-Za-z])| à |[²³º](?![A-Za-z])|"
    r"(?<![^\0-\x7f])[µ°±–—‘’“”„«»€£§®™·×…\xa0](?![^\0-\x7f])|(?<=[a-zà-ÿ])[’”»…\xa0]"
)


def decoded(data: bytes, legacy: str | None = None) -> UnicodeDammit:
    """Unicode is read as such, and anything else in the legacy encoding."""
    return UnicodeDammit(data, user_encodings=["utf-8", legacy or WESTERN])


def ask_for_encoding(name: str, data: bytes) -> OpenQuestions:
    """Offers the encodings in which the first foreign word can be read, each with how it reads."""
    word = next(iter(re.findall(rb"[^,;\t\r\n\"]{0,20}[\x80-\xff][^,;\t\r\n\"]*", data)), b"")
    answers = []
    for encoding in _OFFERED:
        with suppress(UnicodeDecodeError):
            answers.append(Answer({"encoding": encoding}, f"if the file says '{word.decode(encoding)[:30]}'"))
    text = (
        f"{name} is not UTF-8 text, and does not show which encoding it has. Saving it as UTF-8 also helps."
    )
    return OpenQuestions([Question(text, answers or [Answer({"encoding": "latin-1"})], name)])


def _separator(lines: list[str], candidates: str) -> str:
    """The separator that cuts the most lines into the same number of cells."""

    def agreeing(separator: str) -> int:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)

    best = max(candidates, key=agreeing)
    header, *_ = lines or [""]
    # R's write.table puts spaces between quoted names, and any commas are then decimal marks or text.
    if re.fullmatch(r'("[^"]*" )+"[^"]*"\s*', header) and agreeing(" ") >= agreeing(best):
        return " "
    return " " if not agreeing(best) and agreeing(" ") > max(1, len(lines) / 2) else best


def _has_row_names(lines: list[str], separator: str) -> bool:
    """Whether R wrote this, with no header above the rows' names. An unquoted comma also adds a cell."""
    header, *rows = [row for row in csv.reader(lines, delimiter=separator) if row] or [[]]
    if len(header) < 2 or not rows or any(len(row) != len(header) + 1 for row in rows):
        return False
    names = [row[0] for row in rows]
    numbered = len(rows) > 5 and names == [str(i + 1) for i in range(len(rows))]
    quoted = all(line.startswith('"') for line in lines if line.strip())
    by_r = separator != "," or numbered or quoted
    return by_r and len(set(names)) == len(names) and any(row[-1].strip() for row in rows)


def _rows(file: IO[str], lines: list[str], separator: str) -> Iterator[list[str]]:
    """A stray quotation mark swallows the rows below it without a word, up to the next one or to the end."""
    reader, line = csv.reader(chain(lines, file), delimiter=separator, skipinitialspace=True), 0
    with file:
        for row in reader:
            if reader.line_num > line + 1:
                cell = max(row, key=lambda cell: cell.count("\n"))
                breaks, inside = cell.count("\n"), cell.count(separator)
                holds_rows = inside >= breaks * (len(row) - 1) > 0 and (len(row) > 3 or cell[0] == separator)
                if holds_rows or (row[-1].endswith("\n") and breaks > 1 and next(file, None) is None):
                    raise csv.Error(f'a quotation mark (") in line {line + 1} is never closed on that line')
            line = reader.line_num
            yield row


def _binary(content: Path | bytes) -> IO[bytes]:
    if isinstance(content, bytes):
        return io.BytesIO(content)
    return gzip.open(content) if content.suffix.lower() == ".gz" else content.open("rb")  # type: ignore[return-value]


def text_rows(
    content: Path | bytes, name: str, reading: Reading, other_separators: str = ""
) -> tuple[Iterator[list[str]], Reading]:
    """The rows, and the reading with its encoding and separator."""
    with _binary(content) as binary:
        sample = binary.read(_SAMPLE_BYTES)
    if len(sample) == _SAMPLE_BYTES:  # cut at the end of a line, and not within a UTF-16 character
        sample = sample[: (sample.rfind(b"\n") + 1) // 2 * 2]
    decoding = decoded(sample, reading.encoding)
    text, encoding = decoding.unicode_markup or "", codecs.lookup(decoding.original_encoding or "utf-8").name
    if "\0" in re.split("[\r\n]", text, maxsplit=1)[0].rstrip("\0"):
        raise csv.Error("it is not text")
    western = encoding == WESTERN and not reading.encoding and _WESTERN_TEXT.sub("", text).isascii()
    if not (encoding.startswith("utf") or encoding == reading.encoding or western):
        raise ask_for_encoding(name, sample)
    file = io.TextIOWrapper(_binary(content), encoding, newline="")
    lines = [line.removeprefix("\ufeff") for line in islice(file, SAMPLE_ROWS)]
    separator = reading.separator or _separator(lines, "\t;,|" + other_separators.replace(" ", ""))
    if not reading.header and _has_row_names(lines, separator):
        lines[0] = f'""{separator}{lines[0]}'
    return _rows(file, lines, separator), reading.changed(encoding=encoding, separator=separator)
