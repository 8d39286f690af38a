package config

import (
	"strings"
	"testing"
)

func TestDotenvAsPeopleWriteIt(t *testing.T) {
	t.Setenv("OUTER", "/home/a")
	for text, want := range map[string]string{
		"A=":                              "",
		"A= # fill this in":               "",
		"A=#fff":                          "#fff",
		" export\tA = x y # one # two":    "x y",
		"A:\u00a0x\u00a0":                 "x",
		"A=a=b#c'd":                       "a=b#c'd",
		"A=pa$SW0RD$1":                    "pa$SW0RD$1",
		"A=${OUTER}/$B/${NO}/${NO:-c}":    "/home/a/b//c",
		"OUTER=x\nA=$OUTER":               "/home/a",
		`A=\$B`:                           "$B",
		`A='$B\n C:\dir\' # it's`:         `$B\n C:\dir\`,
		`A="C:\Users\me"`:                 `C:\Users\me`,
		`A="say \"$B\"\n\\n \""`:          "say \"b\"\n\\n \"",
		"A=\"one\n# two\"\n\n# c\nmy-b=1": "one\n# two",
	} {
		if values, err := parseDotenv("B=b\n" + text); err != nil || values["A"] != want {
			t.Errorf("%q gives %q, %v, want %q", text, values["A"], err, want)
		}
	}
	for text, want := range map[string]string{
		"A='1\n2'\nB=\"secret\nC=1":              "3: write NAME=value",
		"A=1\nsecret":                            "2: write NAME=value",
		"A='a' secret":                           "1: write NAME=value",
		"A=x\n" + strings.Repeat("A=$A$A\n", 60): "24: references add more than the limit of 8 MiB",
	} {
		if _, err := parseDotenv(text); err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
}

func FuzzDotenvKeepsQuotedValues(f *testing.F) {
	f.Add("export B = x # y\nC='z'", "a \"$B\" \\n\n#")
	f.Fuzz(func(t *testing.T, before, value string) {
		if _, err := parseDotenv(before); err != nil {
			return
		}
		text := before + "\nA=\"" + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`).Replace(value) + `" # note`
		if values, err := parseDotenv(text); err != nil || values["A"] != value {
			t.Fatalf("%q gives %q, %v", text, values["A"], err)
		}
	})
}
