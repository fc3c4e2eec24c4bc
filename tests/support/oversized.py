"""Input just past, or far past, each limit."""

from tilescope import limits

BLOCKED = "#ttg.blocked<{sizePerThread=[1],threadsPerWarp=[32],warpsPerCTA=[1],order=[0]}>"
CK = "auto d = make_naive_tensor_descriptor_packed(make_tuple({}));"


def lines(pattern, count):
    return "".join(pattern.format(n=n + 1, last=n) + "\n" for n in range(count))


def nested(opener, middle, closer, depth=200_000):
    return opener * depth + middle + closer * depth


def cases():
    """What is too large, the text, and the command that it is given to."""
    show = ["show"]
    yield "text", "(8,8):(8,1)\n" + "x" * limits.TEXT_CHARACTERS, show
    yield "nesting in CuTe", f"(4,{nested('(', '4', ')')}):(1,{nested('(', '4', ')')})", show
    yield "nesting in C++", CK.format(nested("(", "4", ")")), show
    yield "nesting of templates", f"using L = {nested('Layout<Shape<', '_4', '>>', 20_000)};", show
    yield "nesting in Python", f"tensor({nested('(', '4', ')')})", show
    slices = nested("#ttg.slice<{dim = 0, parent = ", BLOCKED, "}>", 20_000)
    yield "nesting in MLIR", f"tensor<32xf16, {slices}>", show
    yield "an integer", f"(8,{'9' * 100_000}):(1,8)", show
    yield "a power", "tensor(9**9**9**9)", show
    yield "recursion", "int f(int n) { return f(n + 1); }\n" + CK.format("f(0)"), show
    doubling = "int f(int n) { return n == 0 ? 1 : f(n - 1) + f(n - 1); }\n"
    yield "steps", doubling + CK.format("f(60)"), show
    endless = "template <int N> struct A { static constexpr int x = A<N + 1>::x; };\n"
    yield "an endless template", endless + CK.format("A<0>::x"), show
    macros = "#define A0 1\n" + lines("#define A{n} A{last}+A{last}", 40)
    yield "macros", macros + CK.format("A40"), show
    yield "code", CK.format("4") + "\nint a;" * (limits.CODE_CHARACTERS // 7), show
    types = lines("%{n} = op : tensor<{n}xf16, #b>", limits.TYPES + 1)
    yield "types", f"#b = {BLOCKED}\n{types}", show
    yield "prints", lines("(_8,{n}):(_1,_8)", limits.PRINTS + 1), show
    yield "axes", f"tensor({'2,' * 1000})", show
    yield "modes", f"(({'2,' * 100_000}2)):(({'1,' * 100_000}1))", show
    yield "movements", "tensor(4,4)" + ".permute(1,0)" * (limits.MOVEMENTS + 1), show
    yield "points", "(4294967296,4294967296):(1,1)", show
    tree = "[0] ADD : index\n" + lines("├── [{n}] CONST(Int(1)) : index", limits.NODES + 1)
    yield "nodes", tree, ["tree"]
    yield "owners", "(1048576,1048576):(0,0)", ["where", "offset=0"]
    whole = ["--window", ":,:", "-o", "too_large.svg"]
    yield "picture cells", "(4096,4096):(4096,1)", ["show", *whole]
    yield "a listing", "(1048576,1048576):(1048576,1)", ["cutlass"]
