"""Run with `python -m unittest discover examples/python`."""

import tempfile
import unittest
from pathlib import Path

from tracks import TrackError, Tracks, read_tracks

HEADER = "# framerate: 12.5 fps\n# id frame x/cm y/cm z/cm\n"


def read(text: str, encoding: str = "utf-8") -> Tracks:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "walk.txt")
        path.write_text(text, encoding=encoding)
        return read_tracks(path)


class ReadTracks(unittest.TestCase):
    def test_the_header_gives_rate_and_unit(self) -> None:
        lines = "7\t3\t100 -200 0 # a note\r\n\n8 2 0 0 50"
        frames = {3: {7: (1.0, -2.0, 0.0)}, 2: {8: (0.0, 0.0, 0.5)}}
        self.assertEqual(read("\ufeff" + HEADER + lines), Tracks(12.5, frames))
        in_metres = read(HEADER.replace("/cm", "/m") + lines)
        self.assertEqual(in_metres.frames[3][7], (100.0, -200.0, 0.0))

    def test_a_bad_file_is_refused_with_the_place_and_the_cause(self) -> None:
        cases = {
            "1 0 0 0 0": "no header line like '# framerate",
            HEADER.replace("12.5", "0"): "no header line like '# framerate",
            HEADER.replace("z/cm", "z/ft"): "in m, cm or mm",
            HEADER: "no lines of",
            HEADER + "1 0 0 0": "walk.txt:3: expected 'id frame x y z', found 4",
            HEADER + "-1 0 0 0 0": "walk.txt:3: id '-1' is not a whole number",
            HEADER + "1 0.5 0 0 0": "walk.txt:3: frame '0.5' is not a whole number",
            HEADER + "1 0 0 far 0": "walk.txt:3: .* 'far'",
            HEADER + "1 0 0 nan 0": "walk.txt:3: a coordinate is not finite",
            HEADER + "1 0 0 0 0\n" * 2: "walk.txt:4: walker 1 is in frame 0 twice",
        }
        for text, message in cases.items():
            with self.subTest(text), self.assertRaisesRegex(TrackError, message):
                read(text)

    def test_another_encoding_is_refused_with_the_byte(self) -> None:
        with self.assertRaisesRegex(TrackError, "walk.txt is not UTF-8.* byte 0xfc"):
            read("# Jülich\n" + HEADER + "1 0 0 0 0", encoding="latin-1")

    def test_a_missing_file_is_named(self) -> None:
        with self.assertRaisesRegex(TrackError, "cannot read .*absent.txt"):
            read_tracks(Path(__file__).with_name("absent.txt"))
