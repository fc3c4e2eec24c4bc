"""Every limit on input, in one place. Past one, the answer is a quick `TooLarge`."""

TEXT_CHARACTERS = 1 << 24
"""Length of one paste or source file."""

CODE_CHARACTERS = 1 << 20
"""Length of text that is read as a C++ or Python program. Dumps, logs and graphs are not."""

HEADERS = 2_000
"""Headers that are searched for what one text uses. Further ones are named, and not read."""

CHECKOUT_FILES = 100_000
"""Files of a checkout that is searched for a header. In a larger one, only usual folders are."""

NESTING = 100
"""Depth of brackets, templates and calls. UOp graphs are read without recursion and have none."""

INTEGER_BITS = 128
"""Size of any integer written in, or computed from, pasted text."""

STEPS = 25_000
"""Steps to evaluate one program, or tokens that its macros make, beyond one for each character."""

ITEMS = 1_000_000
"""Items of one list or tuple that a program builds."""

NODES = 250_000
"""Nodes in one graph or index expression."""

TYPES = 10_000
"""Different tensor and memdesc types in one Triton dump."""

PRINTS = 2_000
"""Different lines with a CuTe layout in one log."""

INSTRUCTIONS = 1_000
"""Different matrix and copy instructions in one text."""

MODES = 256
"""Integers in one CuTe shape. Products double them, so a short text could ask for 2^100."""

ATOM_THREADS = 1_024
"""Threads of one CuTe atom."""

MOVEMENTS = 1_000
"""Movements in one strided view."""

SPEC_OPERATORS = 256
"""Products, compositions and inverses in one operation over specs."""

AXES = 32
"""Input or output axes of one layout."""

POINTS = 1 << 62
"""Points of a layout that can be read and asked about one point at a time."""

TABLE_POINTS = 1 << 26
"""Points of a layout whose whole table is built."""

INVERSE_POINTS = 1 << 22
"""Points of a layout that is inverted by listing it, for want of any structure."""

OWNERS = 1 << 16
"""Owners listed for one element."""

HELD_VALUES = 1 << 22
"""Registers of all threads of one access. A GPU's block has 2^16; loops count as registers too."""

ACCESSED_OFFSET = 1 << 52
"""An offset that an access touches, so that its address in bits fits 64 bits."""

FIX_ELEMENTS = 1 << 19
"""Elements of the tile that `fix` lays out. The largest shared memory holds fewer, of 4 bits."""

FIX_ACCESSES = 8
"""Accesses that one `fix` serves together."""

FIX_COUNTED_VALUES = 1 << 17
"""Values that the threads may hold where `fix` must count layouts one by one, not by ranks."""

TREE_LINES = 100_000
"""Lines of a full UOp tree, which can be exponential in the graph."""

PICTURE_CELLS = 1 << 18
"""Cells drawn in one SVG or PNG. The browser draws only its window, and has no such limit."""

PIXELS = 1 << 26
"""Pixels of one PNG. A figure is shrunk by up to half to fit."""

PAGE_VALUES = 1 << 22
"""Values of a tensor in one HTML page."""

DIAGRAM_BOXES = 20_000
"""Boxes in the diagram of a graph."""

CODE_TABLE_ENTRIES = 1 << 16
"""Entries of the lookup tables in one piece of generated code."""

PRINTED_CELLS = 1 << 22
"""Cells of the tables that `print` writes without eliding any."""

UNPACKED_BYTES = 1 << 36
"""Size of one array of an .npz file, which is unpacked to a temporary file."""

KERNEL_INSTRUCTIONS = 300_000
"""Instructions of one kernel, with its calls inlined."""

KERNEL_STEPS = 200_000
"""Instructions run for one block, after which a loop is cut. Trips run together count once."""

WAVE_STEPS = 1_000_000
"""Instructions run for all waves of one AMD block, after which a loop is cut."""

KEPT_EXECUTIONS = 1_024
"""Executions of one access whose order is kept. All are counted."""

JUDGED_ACCESSES = 10_000
"""Different executions of shared accesses that are searched for bugs."""

SHARED_BYTES = 1 << 18
"""Bytes of one shared array. No GPU has more."""

KERNEL_SOURCE_CHARACTERS = 1 << 21
"""Length of one CUDA or HIP file that is compiled."""

KERNEL_HEADERS = 200
"""Headers of the user's whose host code is cut. Further ones are compiled as they are."""

EXPANDED_WORDS = 2_000_000
"""Words made by the macros that hide kernels and launches."""

COMPILE_SECONDS = 300
"""Time for all the compiler's runs on one file."""

CACHED_KERNELS = 10_000
"""Kernels in one Triton cache."""
