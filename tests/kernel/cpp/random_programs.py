"""Writes seeded random C++ with every kind of control flow, and nothing that C++ leaves undefined."""

import random
from itertools import count

SIZE = 64
NAMES = "abcd"
TYPES = "uint8_t", "int8_t", "int16_t", "uint16_t", "int32_t", "int64_t"


def program(seed):
    """Its `kernel` reads SIZE words of `x`, and updates SIZE of `y`."""
    writer = _Writer(random.Random(seed))
    body = writer.block(depth=3, indices=(), labels=("done",), statements=3)
    return f"""
        static inline uint32_t mix(uint32_t p, uint32_t q) {{
            for (int n = 0; n < 3; n++) {{ if (p % 5 == 0) return q + n; p = p * 3 + q; }}
            return p;
        }}
        void kernel(const uint32_t *x, uint32_t *y) {{
            uint32_t a = x[0], b = x[1], c = 7, d = 0, own[8] = {{1, 2, 3}};
            {body}
        done:
            y[0] ^= a, y[1] ^= b, y[2] ^= c, y[3] ^= d + own[1] + own[d % 8];
        }}"""


class _Writer:
    def __init__(self, generator):
        self._pick, self._between, self._numbers = generator.choice, generator.randint, count()

    def place(self, indices):
        """An index below SIZE. A loop's index is below 16."""
        if indices and self._between(0, 3):
            return f"{self._pick(indices)} * {self._between(1, 2)} + {self._pick([*indices, '0', '9'])}"
        return self._pick([f"{self._pick(NAMES)} % {SIZE}", str(self._between(0, SIZE - 1))])

    def value(self, indices, depth=1):
        if not depth:
            read = f"{self._pick('xxy')}[{self.place(indices)}]"
            return self._pick(
                [*NAMES, read, read, f"{self._between(0, 99)}u", *(f"uint32_t({i})" for i in indices)]
            )
        p, q = self.value(indices, depth - 1), self.value(indices, self._between(0, depth - 1))
        return self._pick(
            [
                f"({p} {self._pick('++--*&|^')} {q})",
                f"({p} {self._pick('++--*&|^')} {q})",
                f"({p} {self._pick(['<<', '>>'])} {q} % 32)",
                f"({p} {self._pick('/%')} ({q} % 9 + 1))",
                f"uint32_t({self._pick(TYPES)}({p}) >> {self._between(0, 7)})",
                f"uint32_t(int64_t(int32_t({p})) * int16_t({q}) >> 20)",
                f"({self.condition(indices, 0)} ? {p} : {q})",
                f"mix({p}, {q})",
                f"own[{p} % 8]",
                f"({self.condition(indices, 0)} ? x : y)[{self.place(indices)}]",
            ]
        )

    def condition(self, indices, depth=1):
        if depth and not self._between(0, 2):
            return f"({self.condition(indices, 0)} {self._pick(['&&', '||'])} {self.condition(indices)})"
        p, q, kind = self.value(indices, 0), self.value(indices, 0), self._pick(TYPES)
        return self._pick(
            [f"({kind}({p}) {self._pick(['<', '>=', '>', '<='])} {kind}({q}))", f"({p} % 4 == 1)"]
        )

    def block(self, depth, indices, labels, statements=3):
        return "\n".join(self.statement(depth, indices, labels) for _ in range(self._between(1, statements)))

    def statement(self, depth, indices, labels):
        kind = self._pick(["set", "store", "jump", *["if", "loop", "loop", "switch", "label"] * bool(depth)])
        if kind == "set":
            return f"{self._pick(NAMES)} {self._pick(['=', '+=', '^='])} {self.value(indices)};"
        if kind == "store":
            target = self._pick([f"y[{self.place(indices)}]", f"own[{self._pick(NAMES)} % 8]"])
            return f"{target} += {self.value(indices)};"
        if kind == "jump":
            jumps = [f"goto {self._pick(labels)}", *["break", "continue"] * 3 * bool(indices), "return"]
            return f"if ({self.condition(indices)} && {self.condition(indices, 0)}) {{ d++; {self._pick(jumps)}; }}"
        if kind == "label":
            label = f"after{next(self._numbers)}"
            return f"{{ {self.block(depth - 1, indices, (*labels, label, label))} }} {label}:;"
        if kind == "loop":
            return self.loop(depth, indices, labels)
        one, other = (self.block(depth - 1, indices, labels, 2) for _ in range(2))
        if kind == "if":
            return f"if {self.condition(indices)} {{ {one} }}" + self._pick(["", f" else {{ {other} }}"])
        cases = (
            f"case 0: case 3: {{ {one} }} case 1: c += 5; break; case 4: {{ {other} }} break; default: b++;"
        )
        return f"switch ({self.value(indices, 1)} % 6) {{ {cases} }}"

    def loop(self, depth, indices, labels):
        i, step = f"i{next(self._numbers)}", self._between(1, 3)
        end = self._pick([str(self._between(1, 9)), f"int({self.value(indices, 0)} % 12)", *indices[-1:]])
        body = self.block(depth - 1, (*indices, i), labels)
        heading = self._pick(
            [
                f"for (int {i} = 0; {i} < {i}_end; {i} += {step})",
                f"for (int {i} = {i}_end; {i} >= 1; {i} -= {step})",
                f"for (unsigned {i} = 0; {i} != unsigned({i}_end); {i}++)",
                f"for (uint8_t {i} = 2; {i} <= {i}_end; {i} += {step})",
                f"for (const uint32_t *p = x; p < x + {i}_end; p += {step}) if (const int {i} = p - x; (a += *p) | 1)",
                f"int {i} = 0; while (++{i} < 12 && x[{i}] % 5)",
            ]
        )
        return f"{{ const int {i}_end = {end}; {heading} {{ {body} }} }}"
