package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
)

// comments holds the comment on each struct field.
type comments map[fieldName]string

type fieldName struct{ structure, field string }

func readComments(dirs ...string) (comments, error) {
	found := comments{}
	for _, dir := range dirs {
		names, err := filepath.Glob(filepath.Join(dir, "*.go"))
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
			if err != nil {
				return nil, err
			}
			for node := range ast.Preorder(file) {
				if declared, ok := node.(*ast.TypeSpec); ok {
					found.add(declared)
				}
			}
		}
	}
	return found, nil
}

func (c comments) add(declared *ast.TypeSpec) {
	structure, ok := declared.Type.(*ast.StructType)
	if !ok {
		return
	}
	for _, field := range structure.Fields.List {
		prose := slices.DeleteFunc(strings.Split(field.Doc.Text(), "\n"), func(line string) bool { return line == "" || line[0] == '+' })
		for _, name := range field.Names {
			c[fieldName{declared.Name.Name, name.Name}] = strings.Join(prose, " ")
		}
	}
}
