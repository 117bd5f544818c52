package ration

import (
	"strings"
	"testing"
)

func takeAll(s *Share) (releases []func(), refusal error) {
	for {
		release, err := s.Take()
		if err != nil {
			return releases, err
		}
		releases = append(releases, release)
	}
}

func TestFloodsShareHalfOfTheDescriptorsAndLeaveSomeToTheNext(t *testing.T) {
	d := New(1024)
	first := d.Share(Unbounded)
	releases, refusal := takeAll(first)
	if len(releases) != 384 || !strings.Contains(refusal.Error(), "1024 open files") {
		t.Errorf("the first took %d, and was told: %v", len(releases), refusal)
	}
	total := len(releases)
	for i := range 10 {
		more, _ := takeAll(d.Share(Unbounded))
		total += len(more)
		if i < 3 && len(more) == 0 {
			t.Errorf("share %d got none", i+2)
		}
	}
	if total != 512 {
		t.Errorf("all together took %d", total)
	}
	for _, release := range releases {
		release()
		release()
	}
	if again, _ := takeAll(first); len(again) != 288 {
		t.Errorf("of the 384 that were given back, it took %d", len(again))
	}
}

func TestAShareHasItsOwnBoundHoweverManyDescriptorsThereAre(t *testing.T) {
	releases, refusal := takeAll((*Descriptors)(nil).Share(5))
	if len(releases) != 5 || !strings.Contains(refusal.Error(), "limit of 5 connections") {
		t.Errorf("it took %d, and was told: %v", len(releases), refusal)
	}
}
