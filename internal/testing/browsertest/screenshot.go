package browsertest

import (
	"bytes"
	"cmp"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"slices"

	"github.com/chromedp/chromedp"
)

// Screenshot returns the viewport as a PNG, made small by keeping to its 256 commonest colours.
func (tab *Tab) Screenshot() []byte {
	tab.t.Helper()
	shot, err := png.Decode(bytes.NewReader(Run(tab, chromedp.CaptureScreenshot())))
	tab.check(err)
	var palette color.Palette
	pixels := map[color.Color]int{}
	for y := range shot.Bounds().Dy() {
		for x := range shot.Bounds().Dx() {
			c := shot.At(x, y)
			pixels[c]++
			if pixels[c] == 1 {
				palette = append(palette, c)
			}
		}
	}
	slices.SortStableFunc(palette, func(a, b color.Color) int { return cmp.Compare(pixels[b], pixels[a]) })
	small := image.NewPaletted(shot.Bounds(), palette[:min(len(palette), 256)])
	draw.Draw(small, small.Rect, shot, image.Point{}, draw.Src)
	var file bytes.Buffer
	tab.check((&png.Encoder{CompressionLevel: png.BestCompression}).Encode(&file, small))
	return file.Bytes()
}
