package files

import "context"

type listArgs struct {
	Path    string `json:"path,omitzero" jsonschema:"A folder. The default is the whole workspace."`
	Pattern string `json:"pattern,omitzero" jsonschema:"List only the files that match this glob, such as *.go or src/**/*.ts."`
}

func list(ctx context.Context, v *view, in listArgs) (string, error) {
	from, err := v.resolve(in.Path)
	if err != nil {
		return "", err
	}
	selected, err := selector(in.Pattern, from)
	if err != nil {
		return "", err
	}

	var files page
	for e := range v.walk(ctx, from, maxDepth) {
		if e.info.IsDir() || !selected(e.path) || files.add(e.path) {
			continue
		}
		if in.Pattern == "" {
			return overview(ctx, v, from)
		}
		return files.String() + "[More files match: give a narrower path or pattern.]", nil
	}
	if files.Len() == 0 {
		return "No files found. Files that git ignores are left out.", ctx.Err()
	}
	return files.String(), ctx.Err()
}

// overview shows the top of a tree that is too big to list. Its first files in
// order of name would all come from one corner.
func overview(ctx context.Context, v *view, from target) (string, error) {
	var top page
	for e := range v.walk(ctx, from, 1) {
		if e.info.IsDir() {
			e.path += "/"
		}
		if !top.add(e.path) {
			return top.String() + "[The folder holds more: give a pattern.]", nil
		}
	}
	return top.String() + "[Too many files, so this is only the top level: give a path or a pattern for the rest.]", ctx.Err()
}
