package class

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func parse(t *testing.T, expression string) Class {
	t.Helper()
	c, err := Parse(expression, "")
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestAnExpressionHasOneFormHoweverItIsTyped(t *testing.T) {
	for _, c := range []struct {
		typed, want string
		level       int
	}{
		{"3", "3", 2}, {" 3* \r\n", "3", 2}, {"*,*", "2", 1}, {"1", "1", 0}, {"A+*", "1", 0},
		{"a, a, b", "2A,B", 2}, {"A,2", "A,2*", 2}, {"2a+b", "2A+B", 1}, {"[a+b] c,!(ab)", "(A+B)C,!(AB)", 1},
		{"4+2", "@4+2", 2}, {"@ 8 + 9", "@8+9", 9}, {"@4+2,*,*", "@4+2", 2},
		{"@4+1,x", "@4+1,X", 1}, {"4+1,x,x", "@4+1,X", 1}, {"@8+3,x,y", "@8+3,X,Y", 3}, {"@4+2,*,y", "@4+2,*,Y", 2},
	} {
		if got := parse(t, c.typed); got.String() != c.want || got.Level() != c.level {
			t.Errorf("%q is %s of level %d, want %s of level %d", c.typed, got, got.Level(), c.want, c.level)
		}
	}
}

func TestABadExpressionIsToldWhy(t *testing.T) {
	for typed, cause := range map[string]string{
		"": "empty", "0": "1 to 9 copies", "10": "1 to 9", "5A,5B": "1 to 9", "99999999999999999999": "1 to 9",
		"A,": "ends where a label", "A+": "ends where a label", "(A": "where ) should", "(A]": "expected )", "A)": `at ")"`,
		"A&B": `at "&B"`, "é": "expected a label", "-1": "expected a label",
		"3+2": "4 or 8", "@": "4 or 8", "@4": "1 to 9 parity", "@4+0": "parity", "8+10": "parity", "@4+2A": "follow a comma",
		"@4+2,A,B,C": "two terms", "@4+2,2A": "expected a label", strings.Repeat("(", 1000): "at most 256",
	} {
		if _, err := Parse(typed, ""); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want %q", typed, err, cause)
		}
	}
}

func TestModesAreReadInAnyCase(t *testing.T) {
	for typed, want := range map[string]Mode{"": Standard, "Standard": Standard, "STRICT": Strict, "loose": Loose} {
		if c, err := Parse("2", " "+typed+"\n"); c.Mode != want || err != nil {
			t.Errorf("%q: got %v, %v", typed, c.Mode, err)
		}
	}
	if _, err := Parse("2", "lax"); err == nil {
		t.Error("lax is a mode")
	}
}

func TestATermPicksStoresByTheirLabels(t *testing.T) {
	picked := func(c Class, slot int) (names string) {
		for _, text := range []string{"", "a", "b", "A,B", "c b"} {
			if labels, _ := ParseLabels(text); c.Allows(slot, labels) {
				names += "[" + labels.String() + "]"
			}
		}
		return names
	}
	coded := parse(t, "@4+2,A,C")
	for _, c := range []struct {
		class Class
		slot  int
		want  string
	}{
		{parse(t, "*"), 0, "[][A][B][AB][BC]"}, {parse(t, "AB"), 0, "[AB]"}, {parse(t, "A+BC"), 0, "[A][AB][BC]"},
		{parse(t, "(A+C)B"), 0, "[AB][BC]"}, {parse(t, "A,!AB"), 1, "[B][BC]"}, {parse(t, "!(A+B)"), 0, "[]"},
		{coded, 3, "[A][AB]"}, {coded, 4, "[BC]"}, {coded.AsCopies(), 2, "[A][AB][BC]"},
	} {
		if got := picked(c.class, c.slot); got != c.want {
			t.Errorf("slot %d of %s takes %s, want %s", c.slot, c.class, got, c.want)
		}
	}
	if _, err := ParseLabels("A1"); err == nil {
		t.Error("1 is a label")
	}
}

func TestTheCanonicalFormMeansTheSame(t *testing.T) {
	tokens := rapid.SampledFrom([]string{"A", "B", "C", "A", "B", "*", "!", "+", ",", "(A+B)", "(BC)", "(!A+C)", ",2", ")"})
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.SampledFrom([]string{"", "2", "@4+2,"}).Draw(t, "start") + strings.Join(rapid.SliceOfN(tokens, 1, 6).Draw(t, "tokens"), "")
		c, err := Parse(text, "")
		if err != nil {
			return
		}
		again, err := Parse(c.String(), "")
		if err != nil || again.String() != c.String() || again.Slots() != c.Slots() {
			t.Fatalf("%s is read back as %s, %v", c, again, err)
		}
		for slot := range c.Slots() {
			for labels := range Labels(8) {
				if c.Allows(slot, labels) != again.Allows(slot, labels) {
					t.Fatalf("%q and %s differ on %s", text, c, labels)
				}
			}
		}
	})
}

func TestAPartIsReadOnlyAsItIsWritten(t *testing.T) {
	for text, want := range map[string]Part{"copy": Copy, "4.0": PartOf(4, 0), "8.16": PartOf(8, 16)} {
		if got, err := ParsePart(text); got != want || err != nil || got.String() != text {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "0.0", "4", "5.1", "4.13", "4.01", "4.-1", "4.1024", "260.0"} {
		if _, err := ParsePart(text); err == nil {
			t.Errorf("%q is a part", text)
		}
	}
}

func TestTheLevelIsThatOfTheBestFormat(t *testing.T) {
	on := func(width int, stores ...uint64) (pieces []Piece) {
		for i, store := range stores {
			pieces = append(pieces, Piece{store, PartOf(width, i*min(width, 1))})
		}
		return pieces
	}
	for name, c := range map[string]struct {
		pieces []Piece
		want   int
	}{
		"nothing":             {nil, -1},
		"three copies":        {on(0, 1, 2, 3), 2},
		"two on one store":    {on(0, 1, 1), 0},
		"six parts":           {on(4, 1, 2, 3, 4, 5, 6), 2},
		"parts share a store": {on(4, 1, 2, 3, 4, 5, 5), 1},
		"a part twice":        {append(on(4, 1, 2, 3, 4), on(4, 5)...), 0},
		"too few of each":     {append(on(4, 1, 2, 3), on(8, 4, 5, 6, 7, 8)...), -1},
		"copies and parts":    {append(on(4, 1, 2, 3, 4, 5), on(0, 6, 7, 1)...), 2},
	} {
		if got := Level(c.pieces); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
