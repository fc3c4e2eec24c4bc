"""Seeded C++ and Python programs that define `f(i, j)`, grown from small grammars.

In a rule, `<E>` is filled by another rule, `<V>` is a variable in scope, `@a` is a fresh name,
`@a!` brings it into scope, and `@` before a capital makes a global name unique to its program.
"""

import random
import re

_HOLE = re.compile(r"«(\w+)»|@([a-z])(!?)|[{}]|⟦|⟧")

CPP_PRELUDE = """
using @Index = «T»;
typedef «T» @Word;
#define @N «K»
#define @TWICE(x) ((x) + x)
constexpr «T» @W = «K»;
enum { @A = «n», @B, @C = @B * 2 + «n» };
enum class @Mode : «T» { Low = «n», High };
namespace @Outer { constexpr «T» k = «K»; namespace inner { constexpr int k = «n», m = k + 1; } }
template <int N> struct @Trait { static constexpr «T» value = N + «n»; };
template <> struct @Trait<2> { static constexpr «T» value = «K»; };
template <class T, int N> struct @Pick { static constexpr int value = 1; };
template <int N> struct @Pick<unsigned, N> { static constexpr int value = N + 2; };
template <int N> struct @Child : @Trait<N> { static constexpr int twice = @Trait<N>::value * 2; };
struct @Pair { «T» x; «T» y; int sum() const { return x + y; } void grow(int n) { x += n; } };
struct @Box { «T» w = «n»; «T» h; @Box(int n) : h(n * «n») { w += 1; }
    int area() { return w * h; } };
«T» @Helper(«T» @a!, «T» @b! = «K») { «B» return «E»; }
template <«T» N, class T> T @Scaled(T x) { return x * «n» % (N + 1); }
int @Kind(int) { return 1; }
int @Kind(unsigned) { return 2; }
int @Kind(long) { return 3; }
int @Kind(unsigned long) { return 4; }
void @Bump(int& x, int by) { if (by & 1) return; x += by; }
void @Poke(int* p) { *p ^= 5; }
constexpr int @Log(int n) { return n < 2 ? 0 : 1 + @Log(n / 2); }
"""
CPP = {
    "T": "int | int | unsigned | uint8_t | short | int8_t | uint16_t | long | size_t | char",
    "U": "«T» | «T» | @Index | @Word | bool | decltype(«V» + 0) | std::make_unsigned_t<int>",
    "n": "1 | 2 | 3 | 4 | 5 | 7",
    "K": "«n» | «n» | «n»u | 40 | 0x1f | 100 | 3l | 017 | 'a' | sizeof(short)",
    "leaf": "«V» | «V» | «V» | «V» | «V» | «K» | «C»",
    "C": """@N | @W | ::@W | +@B | +@C | (int)@Mode::High | @Outer::k | @Outer::inner::m | true
        | @Trait<«n»>::value | @Child<«n»>::twice | @Pick<«T», «n»>::value | @Log(«n» * 9)
        | sizeof(«U») | sizeof(«V») | (int)(«n» * 1.5) | (~0u >> 29) | -«n»""",
    "E": """«leaf» | «leaf» | «E» + «E» | «E» - «E» | («E») * «n» | («E») / «K» | («E») % «K»
        | («E» ^ «E») | («E» & «E») | («E» \\| «E») | ((«E») >> «n») | ((«E» & 15) << «n»)
        | («Q») | («Q» ? «E» : «E») | («U»)(«E») | static_cast<«U»>(«E») | (-«V») | (~«V»)
        | @TWICE(«V» - «K») | «call» | std::min<int>(«E», «E») | («V» * «V»)""",
    "call": """@Helper(«E») | @Helper(«E», «E») | @Scaled<«n»>(«E») | @Kind(«E» + 0)
        | @Pair{(«T»)1, 2}.sum() | @Box(«E»).area()""",
    "Q": """«V» < «leaf» | «V» >= «n» | («E») == («E») | («E») != «n» | («V» & «n») | !«V»
        | («Q») && («Q») | («Q») \\|\\| («Q») | «C» > «n» | «V» - «n» < «leaf»""",
    "B": "«S» | «S» «S» | «S» «S» «S»",
    "op": "= | += | -= | ^= | &= | \\|= | +=",
    "simple": """«U» @a = «E»; @a! | auto @a = «E»; @a! | «V» «op» «E»; | «V» «op» «E»;
        | «V» %= «K»; | «V» >>= 1; | «V» = «E», «V» += «n»; | «V» = «V» = «E»;""",
    "S": """«simple» | «simple» | «simple» | «simple» | «simple» | «simple»
        | if («Q») { «B» } | if («Q») { «B» } else { «B» } | { «B» } | if («Q») return «E»;
        | if (int @a = «E») { @a! «B» } else if («Q») { «B» }
        | for (int @a = 0; @a < «n»; ++@a) { «V» += @a; «L» }
        | for (int @a = «n»; @a > 0; @a >>= 1) { «L» «V» ^= @a; }
        | for (int @a = 0; @a < (i & 3); @a++) { «L» }
        | for («T» @a : ⟦1, 3, 300⟧) { «V» += @a; «L» }
        | { int @a = 0; while (@a++ < 2) { «L» } «V» += @a; }
        | { int @a = 0; do { «L» } while (++@a < 2); }
        | switch ((«E») & 3) ⟦ case 0: { «B» } break; case 1: { «B» } default: { «B» } ⟧
        | switch («n») ⟦ default: { «B» } break; case 2: case 3: { «B» } case 4: break; ⟧
        | { int @a = «E»; int @b = @a++; «V» = --@a + @b * 2; }
        | { «T» @a[4] = ⟦«n», 9⟧; @a[(«E») & 3] += «E»; «V» = @a[(«E») & 3]; }
        | { const «T» @a[2][2] = ⟦«n», 2, 3⟧; «V» += @a[1][«V» & 1] - 4; }
        | { @Pair @a⟦1, 2⟧; @a.x = «E»; auto @b = @a; @b.grow(«n»); «V» = @a.sum() + @b.x; }
        | { @Pair @a⟦«n»⟧; if («Q») @a.y = «E»; auto [@b, @c] = @a; «V» = @b - @c; }
        | { auto& @a = «V»; @a += «E»; } | { const auto& @a = «V»; «simple» «V» += @a; }
        | { int @a = «E»; @Bump(@a, «E»); «V» = @a; }
        | { auto @a = [&](«T» x) { «V» += x; }; @a(«E»); if («Q») @a(1); }
        | { auto @a = [=](int x) -> «T» { return x + «E»; }; «simple» «V» = @a(«E»); }
        | «rare»""",
    "rare": """{ int @a = «E»; @Poke(&@a); «V» = @a; } | { auto* @a = &«V»; *@a += 1; }
        | { int @a = «E», @b = 1; std::swap(@a, @b); «V» = @a; }
        | { int @a[2] = ⟦1, 2⟧; int* @b = @a; @b[1] = «E»; «V» = @a[1]; }
        | { int @a = 1; («Q») && (@a = 2); «V» += @a; } | { float @a = «E»; «V» = @a / 2 * 2; }
        | { int @a = 1, @b = 2; ((«Q») ? @a : @b) = «E»; «V» = @a; }""",
    "L": """«B» | «B» | if («Q») break; «B» | if («Q») continue; «B» | if («Q») { «B» break; }
        | «B» if («Q») { if («Q») continue; return «E»; }""",
}

PYTHON_PRELUDE = """
import math
from dataclasses import dataclass
W = «n»
TABLE = (3, 1, 4, 1)
def helper(@a!, @b!=W, *rest, by=«n»):⟦«B»¶return «E» + len(rest) * by⟧
def put(items, value):⟦items[0] = value⟧
class Base:⟦scale = «n»
def __init__(self, n):⟦self.n = n⟧
def step(self, by):⟦if by & 1:⟦return⟧¶self.n += by⟧
@property
def twice(self):⟦return self.n * 2 + self.scale⟧⟧
class Child(Base):⟦scale = «n»
def __init__(self, n):⟦super().__init__(n + 1)¶self.seen = []⟧
@staticmethod
def half(n):⟦return n // 2⟧⟧
@dataclass
class Tile:⟦rows: int¶cols: int = «n»⟧
W += 1
"""
PYTHON = {
    "n": CPP["n"],
    "leaf": "«V» | «V» | «V» | «V» | «n» | W | -«n» | True | TABLE[-«n» % 4] | Child.scale",
    "E": """«leaf» | «leaf» | «E» + «E» | «E» - «E» | («E») * «n» | («E») // «n» | («E») % «n»
        | («E») // -«n» | («E») % -«n» | («E» ^ «E») | («E» & «E») | («E» \\| «E») | (~«V»)
        | ((«E») >> «n») | ((«E») << 1) | («Q») | («E» if «Q» else «E») | («E» and «E» or «E»)
        | «call» | «call» | TABLE[(«E») % 4] | [«E», «E»][«n» % 2] | («V» * «V»)""",
    "call": """helper(«E») | helper(«E», «E», 0, by=2) | min(«E», «E») | max([«E», «E», 1])
        | abs(«E») | sum([«E» + k for k in range(«n») if k != 1]) | divmod(«E», «n»)[1]
        | (lambda x, y=«E»: x - y)(«E») | Child(«E»).twice | Child.half(«E») | Tile(«E»).cols
        | int(«E») | bool(«E») | (W * 9).bit_length() | math.ceil(W / 2) | ⟨1: «E», 2: 0⟩[1]
        | len([0] * «n») | int(«V» / 2 * 2) | any([«Q», «Q»]) | sorted([«E», 3])[0]""",
    "Q": """«V» < «leaf» | «n» <= «V» < 6 | («E») == («E») | «V» & «n» | not «V» | «V» in (1, «E»)
        | («Q») and («Q») | («Q») or («Q») | W > «n» | «V» not in range(«n») | «V» is None
        | («V», «V») == («n», «leaf») | [«V», «n»] < [«leaf», «V»] | («V»,) != («V», 1)""",
    "B": "«S» | «S»¶«S» | «S»¶«S»¶«S»",
    "op": "= | += | -= | ^= | &= | \\|=",
    "simple": "@a = «E»@a! | «V» «op» «E» | «V» «op» «E» | «V», «V» = «E», «E» | «V» = «V» = «E»",
    "S": """«simple» | «simple» | «simple» | «simple» | «simple» | «simple»
        | if «Q»:⟦«B»⟧ | if «Q»:⟦«B»⟧¶elif «Q»:⟦«B»⟧¶else:⟦«B»⟧ | if «Q»:⟦return «E»⟧
        | for @a in range(«n» % 4):⟦«V» += @a¶«L»⟧ | for @a in (1, 4):⟦«L»⟧¶else:⟦«B»⟧
        | for @a, @b in enumerate([«E», «E»]):⟦«V» += @a * @b¶«L»⟧
        | @a = 0¶while @a < i % 3:⟦@a += 1¶«L»⟧¶«V» += @a
        | if (@a := «E») > 2:⟦«V» += @a⟧ | @a, *@b = «E», «E», 1¶«V» = @a + @b[0]
        | @a = [«E», 2]¶@b = @a¶«change»¶«V» = @a[0] + @a[-1] + len(@a)
        | @a = [[1], [«E»]]¶@b = list(@a)[1]¶«change»¶«V» = @a[1][0] + len(@a[1])
        | @a = [«E», 2]¶@b = @a[:]¶«change»¶«V» = @a[0] + @b[0]
        | @a = Child(«E»)¶@b = @a¶@b.step(«E»)¶«V» = @a.twice
        | @a = Child(1)¶if «Q»:⟦@a.n = «E»⟧¶@a.seen.append(«E»)¶«V» = @a.n + @a.seen[0]
        | @a = ⟨"x": «E»⟩¶@a["y"] = «E»¶«V» = sum(@a.values())
        | @a = «E»¶def @b():⟦return @a⟧¶@a += «n»¶«V» = @b()
        | @a = «E»¶def @b(x):⟦nonlocal @a¶@a += x⟧¶@b(«E»)¶«V» = @a
        | @a = [lambda: k for k in range(2)]¶«V» += @a[0]()
        | try:⟦«V» = W // («n» % 2)⟧¶except ZeroDivisionError:⟦«V» += 1⟧""",
    "change": """@b.append(«E») | @b[0] = «E» | @b += [«E»] | @b = @b + [1] | put(@b, «E»)
        | @b.insert(0, «E») | @b.reverse() | if «Q»:⟦@b[0] += «E»⟧ | if «Q»:⟦@b.append(1)⟧
        | @b[-1], @b[0] = @b[0], @b[-1] | (@b if «Q» else [0])[0] = 9 | @b *= 2""",
    "L": """«B» | «B» | if «Q»:⟦break⟧¶«B» | if «Q»:⟦continue⟧¶«B» | if «Q»:⟦«B»¶break⟧
        | «B»¶if «Q»:⟦if «Q»:⟦continue⟧¶return «E»⟧""",
}
_SIMPLEST = {"E": "leaf", "S": "simple", "B": "simple", "L": "simple"}
_DEEPEST = {"E": 2, "Q": 2, "S": 2}


class _Grower:
    def __init__(self, seed, grammar):
        self.random, self.grammar, self.count = random.Random(seed), grammar, 0
        self.scopes, self.depth, self.banned = [[]], {}, "(?!)"

    def grow(self, template, names=None):
        names = {} if names is None else names
        return _HOLE.sub(lambda hole: self._filled(hole, names), template)

    def _filled(self, hole, names):
        opens, closes = "{}" if self.grammar is CPP else "⟦⟧"
        if hole[0] in (opens, closes):
            self.scopes = [*self.scopes, []] if hole[0] == opens else self.scopes[:-1]
        if hole[2]:
            is_new = hole[2] not in names
            self.count += is_new
            name = names.setdefault(hole[2], f"v{self.count}")
            self.scopes[-1] += [name] * bool(hole[3])
            return "" if hole[3] and not is_new else name
        return self._rule(hole[1], names) if hole[1] else hole[0]

    def _rule(self, rule, names):
        if rule == "V":
            return self.random.choice([name for scope in self.scopes for name in scope])
        depth = self.depth[rule] = self.depth.get(rule, 0) + 1
        is_deep = depth > _DEEPEST.get(rule, 9)
        choices = re.split(
            r"\s+\|\s+", self.grammar[_SIMPLEST.get(rule, rule) if is_deep else rule]
        )
        choices = [c for c in choices[: 2 if is_deep and rule == "Q" else None] if self._allows(c)]
        chosen = self.random.choice(choices).replace("\\|", "|")
        text = self.grow(chosen, names if rule == "change" else None)
        self.depth[rule] -= 1
        return text

    def _allows(self, choice):
        return not re.search(self.banned, choice)

    def program(self, prelude, function):
        self.banned = r"«call»|@Bump|@Poke|@Log|\bi\b|Child|put\("  # Not yet declared.
        self.scopes, head = [[]], self.grow(prelude)
        self.scopes, self.banned = [["i", "j"]], "(?!)"
        return head + self.grow(function)


def cpp_program(seed):
    """The text, and the name of its function."""
    text = _Grower(seed, CPP).program(CPP_PRELUDE, "«T» @F(«T» i, «T» j) { «B» return «E»; }\n")
    text = re.sub(r"@([A-Z]\w*)", rf"\1_{seed}", text)
    return text.replace("⟦", "{").replace("⟧", "}"), f"F_{seed}"


def python_program(seed):
    prelude = re.sub(r"@(property|staticmethod|dataclass)", r"＠\1", PYTHON_PRELUDE)
    text = _Grower(seed, PYTHON).program(prelude, "def f(i, j):⟦«B»¶return «E»⟧\n")
    lines, depth = [""], 0
    for part in re.split(r"([⟦⟧¶\n])", text.translate(str.maketrans("⟨⟩＠", "{}@"))):
        depth += (part == "⟦") - (part == "⟧")
        if part in ("⟦", "¶", "\n"):
            lines.append("    " * depth)
        elif part != "⟧":
            lines[-1] += part
    return "\n".join(lines), "f"
