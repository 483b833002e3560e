"""Data files: AMD's samples read as listed, outputs are written as AMD writes them, and faults name their line."""

import io
import re
import tracemalloc
from random import Random

import numpy as np
import pytest
import yaml

from tests.helpers import check, errors, found, run, succeeded
from tilesim.formats.files import read_samples, replacing
from tilesim.machine.dtypes import DTYPES
from tilesim.spec.diagnostics import Invalid

TRAFFIC = "CMD,D,D,TLAST,TKEEP\nDATA,1,-2000,0,-1\nDATA:2,3,4,0,-1\nSTALL:100,,,,\nDATA,1234,6,1,-1\n"


def read(folder, content, dtype="int16", name="data.txt", **options):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_samples(folder / name, DTYPES[dtype], **options)


def through(data, dtype="int32", size=8, iterations=1, port=None, **output):
    """An input wired straight to an output."""
    return {
        "iterations": iterations,
        "inputs": {"x": {"dtype": dtype, "size": size, "data": data, **(port or {})}},
        "outputs": {"y": output},
        "links": ["x -> y"],
    }


def npy(array, **options):
    np.save(file := io.BytesIO(), array, **options)
    return file.getvalue()


def test_every_sample_reads_as_listed(shared):
    folder = shared / "data/plio"
    listed = yaml.safe_load((folder / "index.yaml").read_text())["files"]
    assert {entry["file"] for entry in listed} == {path.name for path in folder.iterdir()} - {"index.yaml"}
    for entry in listed:
        assert_as_listed(folder / entry["file"], entry)


@pytest.mark.parametrize("bits", [64, 128])
@pytest.mark.parametrize("name", ["int8", "int16", "int32", "cint16", "cint32", "bfloat16", "float32"])
def test_text_in_each_of_amds_layouts(name, bits, tmp_path):
    dtype = DTYPES[name]
    rows = np.random.default_rng(bits).integers(-128, 128, (6, bits * dtype.parts // dtype.bits))
    spell = "{:.18e}".format if dtype.is_float else "{:4}".format
    lines = [" ".join(map(spell, row)) + " " for row in rows]
    times = ["T 1996 ns", "T 2 us", "T 2004500 ps"]
    stamped = [f"{time}\n{line}" for time, line in zip(times, lines, strict=False)]
    (tmp_path / "x.txt").write_text("\n".join([*stamped, lines[3], "TLAST", *lines[4:]]))
    values = rows.reshape(dtype.shaped((-1,))).tolist()
    entry = {"dtype": name, "kind": "text", "plio_bits": bits, "beats": 6, "samples": len(values)}
    entry |= {"first": values, "last": values[-1], "tlast_beats": [4], "timestamps": 3}
    entry |= {"first_times_ps": [1_996_000, 2_000_000, 2_004_500], "last_time_ps": 2_004_500}
    assert_as_listed(tmp_path / "x.txt", entry)


def assert_as_listed(path, entry):
    pairs = entry["dtype"] == "cfloat"  # read here as its parts
    dtype = DTYPES["float32" if pairs else entry["dtype"] or "int32"]
    samples = read_samples(path, dtype, hexadecimal="hex" in entry["kind"])
    values = samples.values.reshape(-1, 2) if pairs else samples.values
    times, first = list(samples.times), entry.get("first", [])
    got = {
        "beats": sum(samples.widths.beats.values()),
        "samples": len(values),
        "first": values[: len(first)].tolist(),
        "last": values[-1].tolist() if len(values) else 0,
        "tlast_beats": list(samples.tlast),
        "timestamps": len(times),
        "first_times_ps": times[:3],
        "last_time_ps": times[-1] if times else 0,
        "stall_cycles": sum(cycles for _, cycles in samples.stalls),
    }
    assert got == {key: entry.get(key, type(value)()) for key, value in got.items()}, path.name
    if entry["plio_bits"]:
        assert samples.beat_unlike(entry["plio_bits"] * dtype.parts // dtype.bits) is None, path.name


@pytest.mark.parametrize(
    "content",
    [
        "1 -2000\n3 4",
        "  1   -2000 \r\n\r\n3\t4\t\r\n",
        "1,-2000\n3, 4,\n,\n",
        "sep=;\n1;-2000\n3 ; 4;\n",
        '"1","-2000"\n"3","4"\n',
        "# two beats\n+1 -2e3 // the first\n3.0 004\n",
        "1 \N{MINUS SIGN}2000\n0x3 4\n",
        "T 4 ns\n1 -2000 \nT 8 ns\nTLAST\n3 4 \n",
        "#####\n# title\n#####\n1\n-2000 #TODO check this\n3\n4\n",
        "#####\n1 -2000\n#NOTE\n3 4\n",
        "1\xa0-2000\xa0\n3\xa04\n",
        ";1;-2000;\n;;;\n;3;4;\n",
        "1\t-2000\t\n3\t4\t\n",
        "1, -2000, 3,\n4,\n",
        "1;-2000;3\n4;;\n",
        '"T 4 ns",\n1,-2000\nTLAST,\n3,4\n',
        "# 8 µs\n1 -2000\n3 4\n".encode("cp1252"),
        "1 -2000\n3 4\n".encode("utf-16-be"),
        "1 -2000\n3 4\n".encode("utf-16"),
        "1 -2000\n3 4\n".encode("utf-8-sig"),
    ],
)
def test_text_as_people_save_it(content, tmp_path):
    assert read(tmp_path, content).values.tolist() == [1, -2000, 3, 4]


@pytest.mark.parametrize(
    "content",
    [
        TRAFFIC,
        TRAFFIC.replace(",", ";"),
        TRAFFIC.replace(",", "\t").lower(),
        TRAFFIC.replace(",", ", ").replace("\n", "\r\n").encode("utf-16"),
        "Stimulus, second try\n\n" + TRAFFIC.replace("STALL", "COMMENT,a pause\n\nSTALL"),
        re.sub(r"(?m)^([^,]*),(.*)$", r"\2,\1", TRAFFIC),
        TRAFFIC.replace("TKEEP", "TKEEP,Remarks").replace("0,-1\n", '0,-1,"two\nlines, 5"\n'),
        TRAFFIC.replace("1,-1\n", "1,-1,check this\n"),
        TRAFFIC.replace("DATA,1234,6,1,-1", "CMD,TLAST,D,D\nDATA,1,1234,6"),
    ],
    ids=["plain", "semicolons", "tabs", "utf-16", "title", "CMD last", "remarks", "a remark", "two headers"],
)
def test_traffic_as_people_save_it(content, tmp_path):
    samples = read(tmp_path, content, name="data.csv")
    assert samples.values.tolist() == [1, -2000, 3, 4, 3, 4, 1234, 6]
    assert (samples.tlast, samples.stalls) == ((3,), ((6, 100),))


@pytest.mark.parametrize(
    ("dtype", "content", "values"),
    [
        ("int16", "7fff 0x8000\nFFFF 10", [32767, -32768, -1, 16]),
        ("uint8", "ff 1e", [255, 30]),
        ("cint16", "0001 fffe", [[1, -2]]),
        ("bfloat16", "3f80 c000", [1.0, -2.0]),
        ("float32", "3fc00000", [1.5]),
    ],
)
def test_hexadecimal_is_the_bits_of_each_number(dtype, content, values, tmp_path):
    assert read(tmp_path, content, dtype, hexadecimal=True).values.tolist() == values


@pytest.mark.parametrize(
    ("content", "code", "line", "words"),
    [
        ("1 2\n\n3 40000\n", "data-range", 3, "40000 is outside the range of int16, -32,768 to 32,767"),
        ("1 2\n3 4.5\n", "data-type", 2, "4.5 is not a whole number"),
        ("1 2\n3 nan\n", "data-type", 2, "nan is not a whole number"),
        ("1 2\n3 ff\n", "data-type", 2, "for hexadecimal, write"),
        ("1 2\n3,5 4,5\n", "data-type", 2, "write decimals with a point"),
        ('1,2\n3,"1,234"\n', "data-type", 2, "thousands with no mark"),
        ("1,2\n#DIV/0!,4\n", "data-type", 2, "`#DIV/0!` is not a number"),
        ("1,2\n,4\n", "data-type", 2, "is empty"),
        ("1,661\n62\n1,536\n213\n", "data-type", 1, "`1,661` could be one number or several"),
        ("7,1,661\n62,8\n5,6\n", "data-type", 1, "this line has 3 values, but line 2 has 2; write"),
        ("1\xa0661;62\n1\xa0536;213\n", "data-type", 1, "thousands with no mark"),
        ("1\u202f661\n62\n", "data-type", 1, "thousands with no mark"),
        ("4;5\n1 661;62\n", "data-type", 2, "thousands with no mark"),
        ("4\t5\n1 661\t62\n", "data-type", 2, "thousands with no mark"),
        ("1'661\n62\n", "data-type", 1, "thousands with no mark"),
        ("62\n1.000\n", "data-type", 2, "the point in `1.000` could mark thousands"),
        ("62\t3\n" * 500 + "7\t1.000\n", "data-type", 501, "the point in `1.000` could mark thousands"),
        ("1;2\n3;-2.000\n", "data-type", 2, "the point in `-2.000` could mark thousands"),
        (TRAFFIC.replace(",", ";").replace("1234", "1.234"), "data-type", 5, "could mark thousands"),
        ("1;2\n3,4\n", "data-type", 2, "keep to one separator"),
        ("1,2\n3,\n5,\n7,8\n", "data-type", 2, "is empty"),
        ("3;\n1;2\n5;\n", "data-type", 1, "is empty"),
        ("3\t\n1\t2\n5\t6\n", "data-type", 1, "is empty"),
        ("1\t\t2\n\t3\t4\n", "data-type", 1, "is empty"),
        ("1,2\n3,4\n,5\n", "data-type", 3, "is empty"),
        ('1\n""\n3\n', "data-type", 2, "is empty"),
        ("1\n#NV\n3\n4\n5\n", "data-type", 2, "a spreadsheet's error"),
        ("1\n2\n#####\n4\n5\n", "data-type", 3, "a spreadsheet's error"),
        ("1;2\n3;#¡VALOR!\n", "data-type", 2, "a spreadsheet's error"),
        ("1 2\n#ИМЯ? 4\n3 4\n", "data-type", 2, "a spreadsheet's error"),
        ('1,2\n"3,4\n', "data-type", 2, "never closed"),
        (TRAFFIC.replace("STALL", 'COMMENT, "burst 2\nSTALL'), "data-type", 4, "never closed"),
        (
            TRAFFIC.replace("STALL:100", 'COMMENT,"a\nDATA,1,2\nCOMMENT,b"'),
            "data-type",
            4,
            "encloses the rows",
        ),
        (TRAFFIC.replace("DATA:2", "#REF!"), "data-type", 3, "`#REF!` is not a command"),
        ("DATA,7,8\n" + TRAFFIC, "data-type", 1, "above the header on line 2"),
        (TRAFFIC.replace("TKEEP", "TLAST"), "data-type", 1, "more than one `TLAST`"),
        (
            TRAFFIC.replace("TKEEP", "Remarks"),
            "data-type",
            1,
            "column `Remarks` holds a number, `-1` on line 2",
        ),
        ("1 2\nT 4 parsecs\n", "data-type", 2, "a time line looks like"),
        ("D,D,TLAST\n1,2,0\n", "data-type", 1, "needs a `CMD` column"),
        (TRAFFIC.replace("TLAST", "TLSAT"), "data-type", 1, "did you mean `TLAST`?"),
        (TRAFFIC.replace("STALL", "WAIT"), "data-type", 4, "`WAIT:100` is not a command"),
        (TRAFFIC.replace("3,4,0", "3,,0"), "data-length", 3, "has 1 values, but the header has 2"),
        (TRAFFIC.replace("4,0,-1", "4,0,-1,9"), "data-length", 3, "has 2 `D` columns; column 6 has no title"),
        (TRAFFIC.replace("4,0,-1", "4,0,3"), "data-type", 3, "doesn't keep the whole row"),
        (TRAFFIC.replace("6,1", "6,2"), "data-type", 5, "TLAST is 0 or 1"),
        (TRAFFIC.replace("1234", "99999"), "data-range", 5, "outside the range"),
    ],
)
def test_a_bad_value_names_its_file_and_line(content, code, line, words, tmp_path):
    (tmp_path / "data.txt").write_text(content)
    result = check(tmp_path, through("data.txt", "int16", 4))
    (fault,) = found(result, code)
    assert (result.status, fault["file"], fault["line"]) == ("invalid", str(tmp_path / "data.txt"), line)
    assert words in fault["message"]


@pytest.mark.parametrize(
    ("dtype", "content", "line", "needed", "available"),
    [
        ("int32", "1 2\n3 4\n5 6\n", 3, 8, 6),
        ("int32", "1 2\n3\n5 6\n7 8\n", 2, 8, 7),
        ("int32", "", 1, 8, 0),
        ("cint16", "1 2\n3\n", 2, 4, 3),
    ],
    ids=["short", "ragged", "empty", "half a complex number"],
)
@pytest.mark.parametrize("role", ["data", "expect"])
def test_a_wrong_length_gives_both_counts(role, dtype, content, line, needed, available, tmp_path):
    (tmp_path / "data.txt").write_text(content)
    workload = through("data.txt", dtype) if role == "data" else through("ramp", dtype, expect="data.txt")
    (fault,) = found(check(tmp_path, workload), "data-length")
    assert (fault["file"], fault["line"]) == (str(tmp_path / "data.txt"), line)
    assert (fault["needed"], fault["available"]) == (needed, available)
    assert {str(needed), str(available)} <= set(re.findall(r"\b\d+\b", fault["message"]))


@pytest.mark.parametrize(
    ("dtype", "content", "values"),
    [
        ("float32", "0,5\n1,25\n", None),
        ("float32", "1.234,5\n7\n", None),
        ("float32", "sep=,\n0,5\n1,25\n", [0, 5, 1, 25]),
        ("float32", "0,5\n1,-25\n", [0, 5, 1, -25]),
        ("int32", "100,200\n300,400\n", None),
        ("int16", "100,200\n300,400\n", [100, 200, 300, 400]),
        ("int32", "0,5\n1,25\n", [0, 5, 1, 25]),
        ("cint16", "1,661\n1,536\n", [[1, 661], [1, 536]]),
    ],
)
def test_commas_separate_values_unless_every_line_could_be_one_number(dtype, content, values, tmp_path):
    if values:
        assert read(tmp_path, content, dtype).values.tolist() == values
    else:
        with pytest.raises(Invalid, match=r"data.txt:1: .* could be one number or several; .* `sep=,`"):
            read(tmp_path, content, dtype)


@pytest.mark.parametrize("separator", [" ", ",", ";", "\t"])
@pytest.mark.parametrize("stamped", [False, True])
def test_a_long_file_reads_as_a_short_one_does(separator, stamped, tmp_path):
    rows = np.random.default_rng(1).integers(-30000, 30000, (12000, 2))
    lines = []
    for beat, row in enumerate(rows):
        lines += (
            [f"T {4 * beat} ns"] * stamped + ["TLAST"] * (beat % 7 == 6) + [f"{row[0]}{separator}{row[1]}"]
        )
    samples = read(tmp_path, "\n".join(lines) + "\n\n")
    assert samples.values.tolist() == rows.ravel().tolist() and samples.end.line == len(lines)
    assert samples.tlast == tuple(range(6, 12000, 7))
    assert list(samples.times) == list(range(0, 48_000_000, 4000)) * stamped
    for wrong, words in (f"1{separator}40000", "outside the range"), (f"1{separator}#NV", "spreadsheet"):
        with pytest.raises(Invalid, match=f"data.txt:{len(lines) + 1}: .*{words}"):
            read(tmp_path, "\n".join([*lines, wrong, *lines]))


def test_ragged_lines_get_a_warning(tmp_path):
    (tmp_path / "data.txt").write_text("1 661\n62\n1 536\n213\n5 6\n")
    (warning,) = found(succeeded(run(tmp_path, through("data.txt"))), "data-width")
    assert [warning[key] for key in ("severity", "line", "needed", "available")] == ["warning", 2, 2, 1]


def test_lines_of_another_width_than_the_port_get_a_warning(tmp_path):
    (tmp_path / "data.txt").write_text("1 2 3 4\n5 6 7 8\n")
    result = succeeded(run(tmp_path, through("data.txt", port={"bits": 64})))
    (warning,) = found(result, "data-width")
    assert [warning[key] for key in ("severity", "line", "needed", "available")] == ["warning", 1, 2, 4]
    assert result.outputs["y"].tolist() == [[1, 2, 3, 4, 5, 6, 7, 8]]


@pytest.mark.parametrize(
    ("dtype", "array", "values"),
    [
        ("int8", np.array([[1, 2], [3, 4]]).T, [1, 3, 2, 4]),
        ("int16", np.array([1.0, -2.0], ">f8"), [1, -2]),
        ("uint8", np.array([True, False]), [1, 0]),
        ("cint16", np.array([1 + 2j, -3j]), [[1, 2], [0, -3]]),
        ("bfloat16", np.array([1 + 2.0**-8, 1 + 3 * 2.0**-8]), [1.0, 1 + 2.0**-6]),
    ],
)
def test_npy_is_read_in_c_order_whatever_it_is_stored_as(dtype, array, values, tmp_path):
    assert read(tmp_path, npy(array), dtype, "data.npy").values.tolist() == values


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize(
    ("content", "code", "words"),
    [
        (npy(np.arange(7)), "data-length", "holds 7 int32 elements"),
        (npy(np.arange(8) * 2**30), "data-range", "(element 2) is outside the range"),
        (npy(np.arange(8) / 2), "data-type", "0.5 (element 1) is not a whole number"),
        (npy(np.arange(8) * 1j), "data-type", "holds complex128"),
        (npy(np.arange(8))[:-4], "file", "not a whole .npy file"),
        (b"1 2 3 4 5 6 7 8", "file", "not a whole .npy file"),
        (b"", "file", "not a whole .npy file"),
    ],
    ids=["length", "range", "fraction", "complex", "cut short", "text", "empty"],
)
def test_a_bad_npy_file_is_named(content, code, words, tmp_path):
    (tmp_path / "data.npy").write_bytes(content)
    (fault,) = found(check(tmp_path, through("data.npy")), code)
    assert fault["file"] == str(tmp_path / "data.npy") and words in fault["message"]


def test_a_pickle_in_npy_is_never_run(tmp_path):
    np.save(tmp_path / "data.npy", np.array([Touches(tmp_path / "ran")] * 8), allow_pickle=True)
    assert errors(check(tmp_path, through("data.npy"))) == ["file"]
    assert not (tmp_path / "ran").exists()


def test_rows_that_repeat_past_the_limit_are_refused_while_they_are_small(tmp_path):
    tracemalloc.start()
    with pytest.raises(Invalid, match=r"data.csv:4: .*\[limit\]"):
        read(tmp_path, "CMD,D\n" + "DATA:30000000,1\n" * 3, name="data.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300e6


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("data.txt", b"T 4 ns\n1 -2000\n3 0x4\nTLAST\n5 6e0\n7 8\n"),
        ("data.csv", TRAFFIC.encode()),
        ("data.npy", npy(np.arange(8, dtype=np.int16))),
    ],
    ids=["text", "csv", "npy"],
)
@pytest.mark.filterwarnings("error")
def test_a_mangled_file_gets_samples_or_a_diagnostic(name, content, tmp_path):
    random, outcomes = Random(name), set()
    pieces = [b"", b"\0", b"\xff", b"9" * 30, b"inf", b"1e999", *(bytes([c]) for c in b"0,;:.-'\"#x()T \t\n")]
    for _ in range(500):
        raw = bytearray(content)
        for _ in range(random.randint(1, 3)):
            at = random.randrange(len(raw))
            raw[at : at + random.randint(0, 3)] = random.choice(pieces)
        try:
            read(tmp_path, raw, random.choice(list(DTYPES)), name, hexadecimal=random.random() < 0.1)
            outcomes.add("read")
        except Invalid as refusal:
            outcomes.add(refusal.diagnostics[0].location.file)
    assert outcomes == {"read", str(tmp_path / name)}


def stamps(path):
    scale = {"ps": 1, "ns": 10**3, "us": 10**6}
    return np.array(
        [int(count) * scale[unit] for count, unit in re.findall(r"T (\d+) (.s)", path.read_text())]
    )


@pytest.mark.parametrize("stall", [0, 1, 500])
def test_a_stall_row_idles_the_port_for_its_own_clock_cycles(stall, tmp_path):
    (tmp_path / "x.csv").write_text(f"CMD,D\nDATA:3,7\nSTALL:{stall}\nDATA:5,9\n")
    port = {"bits": 32, "clock": "250 MHz"}
    result = succeeded(run(tmp_path, through("x.csv", iterations=2, port=port, file="y.txt", **port)))
    assert result.outputs["y"].tolist() == [[7] * 3 + [9] * 5] * 2
    beats = np.diff(stamps(tmp_path / "y.txt")) / 4000
    assert beats.tolist() == [1, 1, 1 + stall, 1, 1, 1, 1, 1, 1, 1, 1 + stall, 1, 1, 1, 1]


def test_stall_rows_need_a_plio(tmp_path):
    (tmp_path / "x.csv").write_text("CMD,D\nSTALL:5\nDATA:8,9\n")
    assert (
        "need one PLIO"
        in found(check(tmp_path, through("x.csv", port={"via": "dram"})), "value")[0]["message"]
    )


def test_an_output_is_written_as_npy_in_its_own_shape(tmp_path):
    succeeded(run(tmp_path, through("ramp", "cint16", iterations=3, shape=[2, 4], file="out/y.npy")))
    written = np.load(tmp_path / "out/y.npy")
    assert written.dtype == np.int16
    np.testing.assert_array_equal(written, np.arange(48).reshape(3, 2, 4, 2))


def test_an_output_is_written_as_time_stamped_beats(tmp_path):
    workload = """
        inputs: {x: {dtype: int16, size: 1024, data: ramp}}
        kernels: {k: {use: copy, with: {dtype: int16, size: 512}}}
        outputs: {y: {bits: 64, clock: 125 MHz, file: y.txt}}
        links: [x -> k.in, k.out -> y]
    """
    report = succeeded(run(tmp_path, workload)).report
    text = (tmp_path / "y.txt").read_text()
    beats = re.findall(r"T (\d+) (.s)\n(TLAST\n)?(.*)\n", text)
    assert [beat[3] for beat in beats] == [f"{n} {n + 1} {n + 2} {n + 3} " for n in range(0, 1024, 4)]
    assert [number for number, beat in enumerate(beats) if beat[2]] == [127, 255]
    assert {unit for _, unit, _, _ in beats} == {"ns", "us"}
    assert all(int(count) % 1000 for count, *_ in beats)  # in the largest unit that keeps it whole
    times = stamps(tmp_path / "y.txt")
    assert set(np.diff(times)) == {8000}
    assert 0 <= times[-1] - report["cycles"] * 800 <= 8000


@pytest.mark.parametrize("dtype", DTYPES)
def test_written_text_reads_back_as_the_same_values(dtype, tmp_path):
    first = succeeded(run(tmp_path, through({"random": 5}, dtype, 32, file="y.txt")))
    assert succeeded(run(tmp_path, through("y.txt", dtype, 32))).report["outputs"] == first.report["outputs"]


def test_a_file_is_replaced_whole_or_not_at_all(tmp_path):
    path, link = tmp_path / "kept", tmp_path / "link"
    path.write_text("old")
    path.chmod(0o640)
    link.symlink_to(path)
    with pytest.raises(KeyboardInterrupt), replacing(link) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert path.read_text() == "old" and sorted(tmp_path.iterdir()) == [path, link]
    with replacing(link) as file:
        file.write(b"new")
    assert (path.read_text(), path.stat().st_mode & 0o777, link.is_symlink()) == ("new", 0o640, True)
