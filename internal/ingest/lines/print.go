package lines

import "time"

// FormatTime returns t as a Writer prints it, which ParseTime reads back
// exactly. A nil zone is UTC.
func FormatTime(t time.Time, zone *time.Location) string {
	p := timePrinter{zone: zone}
	return string(p.append(nil, t))
}

// A timePrinter prints RFC 3339 with nine decimals. It keeps the text of the
// last second, which neighbouring events tend to share.
type timePrinter struct {
	zone   *time.Location
	second int64
	text   []byte // It has no fraction.
	split  int    // The zone starts here in text.
}

func (p *timePrinter) append(b []byte, t time.Time) []byte {
	if p.text == nil || t.Unix() != p.second {
		p.formatSecond(t)
	}
	fraction := [1 + nanoDigits]byte{'.'}
	for i, n := nanoDigits, uint32(t.Nanosecond()); i > 0; i, n = i-1, n/10 {
		fraction[i] = '0' + byte(n%10)
	}
	return append(append(append(b, p.text[:p.split]...), fraction[:]...), p.text[p.split:]...)
}

func (p *timePrinter) formatSecond(t time.Time) {
	t = t.UTC()
	if p.zone != nil {
		// RFC 3339 cannot spell an offset with seconds, which Liberia had until 1972.
		if _, offset := t.In(p.zone).Zone(); offset%secondsPerMinute == 0 {
			t = t.In(p.zone)
		}
	}
	p.second, p.text = t.Unix(), t.AppendFormat(p.text[:0], time.RFC3339)
	p.split = len(p.text) - len("Z")
	if p.text[p.split] != 'Z' {
		p.split = len(p.text) - len("+00:00")
	}
}
