"""What the tools print. The samples follow nvdisasm 13.5, NVRTC 13.5 and clang 19."""

from tilescope.kernels.compilers.diagnostics import errors_in
from tilescope.kernels.compilers.sass import read_sass

SASS = """
\t.section\t.text.k,"ax",@progbits
\t//## File "k.cu", line 3
        /*0080*/                   STS.U16 [R7.X4], R0 ;
        /*0088*/              @!PT LDS RZ, [RZ] ;
\t//## File "util.h", line 1 inlined at "k.cu", line 4
\t//## File "k.cu", line 4
        /*00a0*/              @!P0 LDS.128 R4, [R7+UR4+-0x10] ;
\t//## File "k.cu", line 5
        /*00b0*/                   LDGSTS.E.BYPASS.LTC128B.64 [R3+0x200], desc[UR6][R4.64] ;
        /*00c0*/                   LDSM.16.MT88.2 R8, [R3] ;
        /*00d0*/                   STG.E [R2.64+0x4], R5 ;
"""


def test_sass():
    found = [(a.op, a.width, a.base, a.offset, a.frames) for a in read_sass(SASS)["k"]]
    assert found == [
        ("store", 2, "R7.X4", 0, (("k.cu", 3),)),
        ("load", 16, "R7+UR4", -16, (("util.h", 1), ("k.cu", 4))),
        ("store", 8, "R3", 512, (("k.cu", 5),)),
        ("ldmatrix", 16, "R3", 0, (("k.cu", 5),)),
    ]


def test_errors_lead_back_through_instantiations():
    log = """k.cu(3): warning #177-D: variable "a" was declared but never referenced
          detected during instantiation of "void f<N>() [with N=1]" at line 99
k.cu(8): error: static assertion failed
k.cu(8): note #3453-D: the final comparison was 1 > 3
          detected during:
            instantiation of "void g<N>() [with N=1]" at line 10
            instantiation of "void k<N>() [with N=1]" at line 12 of main.cu
k.hip:2:7: fatal error: 'a/b.h' file not found
k.hip:9:1: note: in instantiation of function template specialization 'k<1>' requested here
"""
    first, second = errors_in(log)
    assert first == ("static assertion failed", [("k.cu", 8), ("k.cu", 10), ("main.cu", 12)])
    assert (second.missing_header, second.frames) == ("a/b.h", [("k.hip", 2), ("k.hip", 9)])
