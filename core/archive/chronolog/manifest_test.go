package chronolog

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/sim"
)

const opening = `{"op":"open","writer":"1","time":5}` + "\n"

func publish(story string, process, incarnation int) string {
	return fmt.Sprintf(`{"op":"publish","chronicle":"c","story":%q,"file":"c/%s/0.1.%d.%d.1.vlen.h5","start":0,"end":30}`+"\n", story, story, process, incarnation)
}

func remove(fields string) string { return `{"op":"delete","chronicle":"c",` + fields + "}\n" }

func diskWith(t *testing.T, logs ...string) env.FS {
	w := sim.New(1, nil)
	t.Cleanup(w.Close)
	disk := w.NewHost("h").NewDisk().FS()
	if err := disk.Mkdir(manifest.Dir); err != nil {
		t.Fatal(err)
	}
	for i, text := range logs {
		write(t, disk.Create, fmt.Sprint(i+1), text)
	}
	return disk
}

func write(t *testing.T, open func(string) (env.File, error), log, text string) {
	f, err := open(manifest.Path(log))
	if err == nil {
		_, err = f.WriteAt([]byte(text), 0)
		err = errors.Join(err, f.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
}

// summary has story:process.incarnation for each file.
func summary(stories []Story) string {
	var files []string
	for _, s := range stories {
		for _, f := range s.Files {
			files = append(files, s.Name+":"+strings.Join(strings.Split(path.Base(f.Path), ".")[2:4], "."))
		}
	}
	return strings.Join(files, " ")
}

func TestLiveFiles(t *testing.T) {
	three := opening + publish("a", 5, 1) + publish("a", 5, 3) + publish("a", 4, 9) + publish("b", 5, 1)
	ours := manifest.Log{Name: "2", Cluster: 7}.Opening(1).Line()
	for name, c := range map[string]struct {
		logs []string
		want string
	}{
		"no delete":               {[]string{three}, "a:4.9 a:5.1 a:5.3 b:5.1"},
		"a delete with fields":    {[]string{three + remove(`"story":"a","writer_start":5,"up_to_incarnation":2`)}, "a:5.3 b:5.1"},
		"up to that very one":     {[]string{three + remove(`"story":"a","writer_start":5,"up_to_incarnation":3`)}, "b:5.1"},
		"without them":            {[]string{three + remove(`"story":"a"`) + publish("a", 5, 2)}, "a:5.2 b:5.1"},
		"with only one":           {[]string{three + remove(`"story":"a","writer_start":5`)}, "b:5.1"},
		"of the chronicle":        {[]string{three + remove(`"whole_chronicle":true,"writer_start":5,"up_to_incarnation":2`)}, "a:5.3"},
		"in another log":          {[]string{opening + publish("a", 5, 1), opening + remove(`"whole_chronicle":true`)}, "a:5.1"},
		"published twice":         {[]string{publish("a", 5, 1), publish("a", 5, 1)}, "a:5.1"},
		"an unknown op":           {[]string{`{"op":"trim","story":7}` + "\n" + publish("a", 5, 1)}, "a:5.1"},
		"a torn last line":        {[]string{publish("a", 5, 1) + strings.TrimSpace(remove(`"story":"a"`))}, "a:5.1"},
		"a hole in the last line": {[]string{publish("a", 5, 1) + "\x00\x00" + `"end":30}` + "\n"}, "a:5.1"},
		"as an editor saves it":   {[]string{"\ufeff" + strings.ReplaceAll(publish("a", 5, 1)+"\n"+publish("b", 5, 1), "\n", "\r\n")}, "a:5.1 b:5.1"},
		"beside a log of ours":    {[]string{publish("a", 5, 1), string(ours) + publish("b", 5, 1)}, "a:5.1"},
	} {
		if stories, err := Read(diskWith(t, c.logs...)); err != nil || summary(stories) != c.want {
			t.Errorf("%s: got %q, %v, want %q", name, summary(stories), err, c.want)
		}
	}
}

func TestADamagedLineIsNamedAndTheRestIsRead(t *testing.T) {
	sound := publish("x", 5, 1)
	for _, line := range []string{
		strings.Replace(sound, "c/x/", "c/x/../../../", 1),
		strings.Replace(sound, "c/x/", "/c/x/", 1),
		strings.Replace(sound, "c/x/", "c/y/", 1),
		strings.Replace(sound, `"start":0`, `"start":-1`, 1),
		strings.Replace(sound, `"start":0`, `"start":31`, 1),
		strings.Replace(sound, `"end":30`, `"end":30,"events":-1`, 1),
		sound[:40] + "\n",
		remove(`"writer_start":5`),
		"{}\n",
		strings.Repeat(" ", 3*lineBytesMax) + sound,
	} {
		stories, err := Read(diskWith(t, opening+publish("a", 5, 1)+line+publish("b", 5, 1)))
		if !errors.Is(err, manifest.ErrDamaged) || !strings.Contains(err.Error(), "1.log, line 3") || summary(stories) != "a:5.1 b:5.1" {
			t.Errorf("%.120q: got %q, %v", line, summary(stories), err)
		}
	}
}

func TestALineCountsOnceItIsWhole(t *testing.T) {
	whole := opening + strings.Replace(publish("a", 5, 1), "}", `,"events":3}`, 1) + publish("b", 5, 1)
	disk := diskWith(t, whole[:len(whole)-1])
	var m Manifest
	if err := m.CatchUp(disk); err != nil || summary(m.Stories()) != "a:5.1" || len(m.Remarks()) != 1 {
		t.Fatalf("got %q, %v, and the remarks %q", summary(m.Stories()), err, m.Remarks())
	}
	write(t, disk.Edit, "1", whole)
	if err := m.CatchUp(disk); err != nil || summary(m.Stories()) != "a:5.1 b:5.1" || len(m.Remarks()) != 0 {
		t.Fatalf("got %q, %v, and the remarks %q", summary(m.Stories()), err, m.Remarks())
	}
	if s := m.Stories(); s[0].Files[0].Events != 3 || s[1].Files[0].Events != -1 {
		t.Errorf("the events are wrong in %+v", s)
	}
}
