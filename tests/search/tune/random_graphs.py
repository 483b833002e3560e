"""Seeded graphs of forks, joins, buffers and filters, each with the outputs that NumPy gives."""

import numpy as np

ITERATIONS = 4


class RandomGraph:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.size = 64 * self.pick(7, 12, 16, 30)
        self.workload = {key: {} for key in ("inputs", "buffers", "kernels", "outputs")}
        self.workload |= {"links": [], "iterations": ITERATIONS}
        self.values, self.unread = {}, []  # by sender
        for n in range(self.pick(1, 2)):
            data = self.random.integers(-99, 99, ITERATIONS * self.size)
            entry = {
                "dtype": "int32",
                "size": self.size,
                "data": data,
                "via": self.pick("plio", "plio", "dram"),
            }
            self.add("inputs", f"x{n}", entry, f"x{n}", data)
        for n in range(self.pick(2, 3, 4, 5)):
            self.pick(self.copy, self.copy, self.sum, self.sum, self.filter, self.buffer)(f"n{n}")
        self.expected = {f"y{n}": self.values[sender] for n, sender in enumerate(self.unread)}
        for name, sender in zip(self.expected, self.unread, strict=True):
            self.workload["outputs"][name] = {}
            self.workload["links"].append(f"{sender} -> {name}")

    def pick(self, *options):
        return options[self.random.integers(len(options))]

    def add(self, section, name, entry, sender, values):
        self.workload[section][name], self.values[sender] = entry, values
        self.unread.append(sender)

    def read(self, target, senders, **keys):
        sender = self.pick(*senders)
        self.unread = [each for each in self.unread if each != sender]
        self.workload["links"].append({"from": sender, "to": target, **keys})
        return self.values[sender]

    def kernel(self, name, use, values, **arguments):
        entry = {"use": use, "with": {"dtype": "int32", "size": self.pick(32, 64), **arguments}}
        entry |= self.pick({}, {"cycles": 300}, {"cycles": 1100}) if use != "fir" else {}
        self.add("kernels", name, entry, f"{name}.out", values)

    def copy(self, name):
        self.kernel(name, "copy", self.read(f"{name}.in", self.unread, depth=self.pick(1, 2, 2)))

    def sum(self, name):
        self.kernel(name, "add", self.read(f"{name}.a", self.unread) + self.read(f"{name}.b", self.values))

    def filter(self, name):
        x = self.read(f"{name}.in", self.unread)
        self.kernel(name, "fir", np.convolve(x, [1, 1])[:-1], taps=[1, 1])

    def buffer(self, name):
        rows = self.pick(1, 4, 8)
        x = self.read(name, self.unread, write={"sizes": [rows, self.size // rows], "strides": [1, rows]})
        turned = x.reshape(ITERATIONS, rows, -1).swapaxes(1, 2).ravel()
        self.add(
            "buffers", name, {"dtype": "int32", "size": self.size, "depth": self.pick(1, 2)}, name, turned
        )
