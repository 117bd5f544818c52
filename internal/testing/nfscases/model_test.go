package nfscases

import "testing"

func TestTheModelCanDoAllThatLinuxDoes(t *testing.T) {
	for _, c := range All {
		if err := c.ModelAllows(false, c.V3); err != nil {
			t.Errorf("%s, on v3: %v", c.Name, err)
		}
		if err := c.ModelAllows(true, c.V4); err != nil {
			t.Errorf("%s, on v4: %v", c.Name, err)
		}
	}
}

func TestTheModelDoesNotAllowEverything(t *testing.T) {
	if All[0].ModelAllows(false, "absent") == nil {
		t.Errorf("the model contradicts that %s", All[0].Name)
	}
}
