package config

import (
	"encoding/binary"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"
)

func asUTF16(text string) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		encoded = binary.LittleEndian.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	file, err := os.ReadFile("testdata/shared.yaml")
	if err != nil {
		t.Fatal(err)
	}
	clean := string(file)
	load := func(text string) (Config, error) {
		const env = "STORE_KEY=a STORE_SECRET=b STORE_TOKEN=c CDN_TOKEN=d"
		c, _, err := input{yaml: text, env: env, need: NeedBuckets}.load(t)
		return c, err
	}
	want, err := load(clean)
	if err != nil || want.NATS.MaxBytes != 10<<30 || want.Buckets[0].SoftDelete != Off || !want.Buckets[2].S3.AWSChain {
		t.Fatalf("%v: %+v", err, want)
	}

	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	settingLine := regexp.MustCompile(`(?m)^([ -]*\w+: [^|\n]+)$`)
	for name, text := range map[string]string{
		"Notepad":           "\ufeff" + windows,
		"PowerShell":        asUTF16(windows),
		"no last line end":  strings.TrimSpace(clean),
		"document marks":    "---\n" + clean + "...\n",
		"trailing spaces":   settingLine.ReplaceAllString(clean, "$1 \t"),
		"trailing comments": settingLine.ReplaceAllString(clean, "$1  # why"),
		"quotes":            regexp.MustCompile(`(?m)^([ -]*\w+): ([^|'\n]+)$`).ReplaceAllString(clean, `$1: "$2"`),
		"other spellings":   strings.NewReplacer("10GiB", "10,737,418,240", "false", "No", "true", "ON").Replace(clean),
	} {
		if got, err := load(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v\n got %+v\nwant %+v", name, err, got, want)
		}
	}

	for text, cause := range map[string]string{
		strings.Replace(clean, "10GiB", "1,5GiB", 1):                   "write a fraction with a point",
		strings.Replace(clean, "deployment: ", "deployment:\u00a0", 1): "no-break space",
		strings.Replace(clean, "  domain", "\tdomain", 1):              "indented with spaces",
	} {
		if _, err := load(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}

	path := t.TempDir() + "/saved.yaml"
	if err := want.Save(path); err != nil {
		t.Fatal(err)
	}
	if got, _, err := (input{env: "REAPER_CONFIG=" + path}).load(t); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("saved: %v\n got %+v\nwant %+v", err, got, want)
	}
}
