"""Seeded CUDA kernels of integer arithmetic, branches and loops, for `host_oracle`."""

import random

_VARIABLES = "abcd"
_FORMS = [
    *(f"({{0}} {op} {{1}})" for op in "+++--**&|^"),
    "({0} / ({1} % 13 + 1))",
    "({0} % ({1} % 29 + 1))",
    "({0} % 3)",
    "({0} / 7)",
    "({0} << ({1} & 31))",
    "({0} >> ({1} & 31))",
    "({0} >> 3 & 15)",
    "unsigned(int({0}) >> ({1} & 31))",
    "unsigned(int({0}) / int({1} % 9 + 2))",
    "unsigned(int({0}) % -5)",
    "(unsigned)min((int){0}, (int){1})",
    "max({0}, {1})",
    "unsigned(short({0}))",
    "unsigned((signed char){0} * (unsigned char){1})",
    "unsigned(1ull * {0} * {1} * 2654435761ull % 1000003)",
    "unsigned(1ll * int({0}) * int({1}) / 12345)",
    "unsigned(__popc({0}))",
    "unsigned(__clz({0}))",
    "unsigned(__ffs({0}))",
    "__brev({0})",
    "__umulhi({0}, {1})",
    "unsigned(__mulhi({0}, {1}))",
    "__byte_perm({0}, {1}, {1} & 0x7777)",
    "__funnelshift_l({0}, {1}, t)",
    "unsigned(float({0} % 5000) / 3.7f)",
    "(int({0}) < int({1}) ? {1} : t)",
]


class _Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.reads_data = seed % 3 == 0

    def value(self, names, depth=2):
        if depth == 0 or self.random.random() < 0.25:
            return self.random.choice([*names, f"{self.random.choice([1, 2, 5, 32, 100, -3])}u"])
        operands = self.value(names, depth - 1), self.value(names, depth - 1)
        return self.random.choice(_FORMS).format(*operands)

    def condition(self, names):
        a, b = self.value(names, 1), self.value(names, 1)
        tests = [f"{a} % 3 == 1", f"int({a}) < int({b})", f"{a} > 70", f"({a} & 4) && {b} != 2"]
        return self.random.choice(tests)

    def statements(self, names, loops, depth):
        count = self.random.randint(2, 4)
        return "".join(self.statement(names, loops, depth) for _ in range(count))

    def statement(self, names, loops, depth):
        choose, v = self.random.choice, self.random.choice(_VARIABLES)
        x, y = self.value(names), self.value(names, 1)
        kinds = ["simple"] * 4 + ["if", "loop", "loop", "switch"] * (depth < 2)
        kind = choose(kinds)
        if kind == "if":
            sides = [self.statements(names, loops, depth + 1) for _ in range(2)]
            return f"if ({self.condition(names)}) {{\n{sides[0]}}} else {{\n{sides[1]}}}\n"
        if kind == "switch":
            cases = (f"case {n}:\n{self.statement(names, loops, 2)}break;\n" for n in range(4))
            return f"switch (0 + {y} % 5) {{\n{''.join(cases)}}}\n"
        if kind == "loop":
            i = f"i{loops}"
            end = choose(["3", f"{y} % 5"] if loops else ["n", "n", "n + t % 3", "n - t"])
            body = self.statements([*names, i, i], loops + 1, depth + 1)
            unroll = choose(["", "#pragma unroll 1\n"])
            return f"{unroll}for (unsigned {i} = 0, e = {end}; {i} < e; ++{i}) {{\n{body}}}\n"
        simple = [
            f"{v} = {x};\n",
            f"{v} += {choose(['1', '32', 't', '-7', 'n'])};\n",
            f"{v} = {v} >= 2 ? 0 : {v} + 1;\n",
            f"STORE(out, {x} & 65535, 1);\n",
            f"STORE(out, (t + {choose(names)} * 40) & 1048575, 1);\n",
            f"sum += LOAD(s, {x} % 300);\n",
            f"own[{y} % 4] = {x}, {v} = own[{choose(names)} % 4];\n",
        ]
        if loops:
            simple.append(f"if ({self.condition(names)}) {choose(['break', 'continue'])};\n")
        if self.reads_data:
            simple.append(f"{v} = LOAD(in, {y} & 1023) % 8;\n")
        return choose(simple)


def random_kernel(seed):
    """It is called `random_SEED`, and every third one also computes with loaded data."""
    writer = _Writer(seed)
    body = "".join(writer.statements([*_VARIABLES, "t", "t"], 0, 0) for _ in range(2))
    return f"""extern "C" __global__ void random_{seed}(const unsigned* in, unsigned* out, int n) {{
__shared__ unsigned s[300];
unsigned t = threadIdx.x, a = t, b = n, c = 0, d = t * 37 - 500, sum = 0, own[4] = {{1, t, 3, 4}};
{body}STORE(out, (a + b + c + d) & 65535, sum);
}}
"""
