package main

import (
	"fmt"
	"io"
	"strings"
)

type row struct{ measure, result, detail string }

func figure(title string, value float64, unit, detail string) row {
	return row{measure: title, result: fmt.Sprintf("%.2f%s", value, unit), detail: detail}
}

func report(w io.Writer, o options, chosen []measure, got results, machine string) error {
	text := "| Measure | Result | Detail |\n|---|---|---|\n"
	for _, m := range chosen {
		for _, r := range m.rows(o, got) {
			text += fmt.Sprintf("| %s | %s | %s |\n", r.measure, r.result, r.detail)
		}
	}
	if strings.Contains(text, "†") {
		text += "\n† Storage is an imitation of S3 in memory. The other rows use MinIO.\n"
	}
	text += fmt.Sprintf("\n%d files of %d objects, %d bytes each; the median of %d, sides interleaved. Reaper has `unique_keys`. A row says where it differs.\n",
		o.files, len(suffixes), objectSize, o.runs)
	if len(o.settings) > 0 {
		text += "Settings: `" + strings.Join(o.settings, " ") + "`.\n"
	}
	_, err := fmt.Fprintf(w, "%sEverything shares one machine: %s.\n", text, machine)
	return err
}
