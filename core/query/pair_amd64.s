#include "textflag.h"

// SPREAD copies the lowest byte of a register into all sixteen.
#define SPREAD(from, to) MOVQ from, to; PUNPCKLBW to, to; PUNPCKLBW to, to; PSHUFL $0, to, to

// BOTH marks where both of two texts have their byte, for sixteen places.
#define BOTH(offset, marks, spare) \
	MOVOU offset(SI)(AX*1), marks; MOVOU offset(DI)(AX*1), spare; \
	POR X2, marks; POR X2, spare; PCMPEQB X0, marks; PCMPEQB X1, spare; PAND spare, marks

// func skipPairless(first, second []byte, a, b, ignored byte) int
TEXT ·skipPairless(SB), NOSPLIT, $0-64
	MOVQ    first_base+0(FP), SI
	MOVQ    second_base+24(FP), DI
	MOVQ    second_len+32(FP), CX
	MOVBQZX a+48(FP), AX
	SPREAD(AX, X0)
	MOVBQZX b+49(FP), AX
	SPREAD(AX, X1)
	MOVBQZX ignored+50(FP), AX
	SPREAD(AX, X2)
	XORQ    AX, AX
	SUBQ    $32, CX

loop:
	CMPQ     AX, CX
	JG       done
	BOTH(0, X3, X4)
	BOTH(16, X5, X6)
	PMOVMSKB X3, BX
	PMOVMSKB X5, DX
	SHLL     $16, DX
	ORL      DX, BX
	JNZ      found
	ADDQ     $32, AX
	JMP      loop

found:
	BSFL BX, BX
	ADDQ BX, AX

done:
	MOVQ AX, ret+56(FP)
	RET
