package terragrunt

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-cty-funcs/cidr"
	"github.com/hashicorp/go-cty-funcs/crypto"
	"github.com/hashicorp/go-cty-funcs/encoding"
	"github.com/hashicorp/go-cty-funcs/filesystem"
	"github.com/hashicorp/go-cty-funcs/uuid"
	version "github.com/hashicorp/go-version"
	ctyyaml "github.com/zclconf/go-cty-yaml"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// library has Terraform's functions that depend on their arguments alone.
func library() map[string]function.Function {
	return map[string]function.Function{
		"abs": stdlib.AbsoluteFunc, "ceil": stdlib.CeilFunc, "floor": stdlib.FloorFunc, "log": stdlib.LogFunc,
		"max": stdlib.MaxFunc, "min": stdlib.MinFunc, "parseint": stdlib.ParseIntFunc, "pow": stdlib.PowFunc,
		"signum": stdlib.SignumFunc, "sum": builtin(sum, cty.List(cty.Number)),

		"chomp": stdlib.ChompFunc, "format": stdlib.FormatFunc, "formatlist": stdlib.FormatListFunc,
		"indent": stdlib.IndentFunc, "join": stdlib.JoinFunc, "lower": stdlib.LowerFunc, "upper": stdlib.UpperFunc,
		"regex": stdlib.RegexFunc, "regexall": stdlib.RegexAllFunc, "split": stdlib.SplitFunc, "strrev": stdlib.ReverseFunc,
		"substr": stdlib.SubstrFunc, "title": stdlib.TitleFunc, "trim": stdlib.TrimFunc, "trimprefix": stdlib.TrimPrefixFunc,
		"trimspace": stdlib.TrimSpaceFunc, "trimsuffix": stdlib.TrimSuffixFunc,
		"replace":    builtin(replace, cty.String, cty.String, cty.String),
		"startswith": predicate(strings.HasPrefix), "endswith": predicate(strings.HasSuffix), "strcontains": predicate(strings.Contains),
		"basename": filesystem.BasenameFunc, "dirname": filesystem.DirnameFunc, "pathexpand": filesystem.PathExpandFunc,

		"chunklist": stdlib.ChunklistFunc, "coalescelist": stdlib.CoalesceListFunc, "compact": stdlib.CompactFunc,
		"concat": stdlib.ConcatFunc, "contains": stdlib.ContainsFunc, "distinct": stdlib.DistinctFunc,
		"element": stdlib.ElementFunc, "flatten": stdlib.FlattenFunc, "keys": stdlib.KeysFunc, "merge": stdlib.MergeFunc,
		"range": stdlib.RangeFunc, "reverse": stdlib.ReverseListFunc, "slice": stdlib.SliceFunc, "sort": stdlib.SortFunc,
		"values": stdlib.ValuesFunc, "zipmap": stdlib.ZipmapFunc, "setintersection": stdlib.SetIntersectionFunc,
		"setproduct": stdlib.SetProductFunc, "setsubtract": stdlib.SetSubtractFunc, "setunion": stdlib.SetUnionFunc,
		"length": builtin(length, cty.DynamicPseudoType), "one": builtin(one, cty.DynamicPseudoType),
		"index":     builtin(indexOf, cty.DynamicPseudoType, cty.DynamicPseudoType),
		"alltrue":   builtin(allTrue, cty.List(cty.Bool)),
		"anytrue":   builtin(anyTrue, cty.List(cty.Bool)),
		"transpose": builtin(transpose, cty.Map(cty.List(cty.String))),

		"tobool": stdlib.MakeToFunc(cty.Bool), "tonumber": stdlib.MakeToFunc(cty.Number), "tostring": stdlib.MakeToFunc(cty.String),
		"tolist": stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType)), "tomap": stdlib.MakeToFunc(cty.Map(cty.DynamicPseudoType)),
		"toset": stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)),

		"base64decode": encoding.Base64DecodeFunc, "base64encode": encoding.Base64EncodeFunc, "urlencode": encoding.URLEncodeFunc,
		"csvdecode": stdlib.CSVDecodeFunc, "jsondecode": stdlib.JSONDecodeFunc, "jsonencode": stdlib.JSONEncodeFunc,
		"yamldecode": ctyyaml.YAMLDecodeFunc, "yamlencode": ctyyaml.YAMLEncodeFunc,
		"md5": crypto.Md5Func, "sha1": crypto.Sha1Func, "sha256": crypto.Sha256Func, "sha512": crypto.Sha512Func, "uuidv5": uuid.V5Func,

		"cidrhost": cidr.HostFunc, "cidrnetmask": cidr.NetmaskFunc, "cidrsubnet": cidr.SubnetFunc, "cidrsubnets": cidr.SubnetsFunc,
		"formatdate": stdlib.FormatDateFunc, "timeadd": stdlib.TimeAddFunc, "timecmp": builtin(compareTimes, cty.String, cty.String),
		"constraint_check": builtin(checkConstraint, cty.String, cty.String),
	}
}

func builtin(do native, parameters ...cty.Type) function.Function {
	return function.New(&function.Spec{
		Params: mapped(parameters, func(kind cty.Type) function.Parameter { return function.Parameter{Type: kind} }),
		Type:   function.StaticReturnType(cty.DynamicPseudoType),
		Impl:   func(args []cty.Value, _ cty.Type) (cty.Value, error) { return do(args) },
	})
}

func predicate(test func(a, b string) bool) function.Function {
	return builtin(func(args []cty.Value) (cty.Value, error) {
		return cty.BoolVal(test(args[0].AsString(), args[1].AsString())), nil
	}, cty.String, cty.String)
}

func isPattern(text string) bool { return len(text) > 1 && text[0] == '/' && text[len(text)-1] == '/' }

func replace(args []cty.Value) (cty.Value, error) {
	if old := args[1].AsString(); isPattern(old) {
		return stdlib.RegexReplace(args[0], cty.StringVal(old[1:len(old)-1]), args[2])
	}
	return stdlib.Replace(args[0], args[1], args[2])
}

func length(args []cty.Value) (cty.Value, error) {
	if args[0].Type() == cty.String {
		return stdlib.Strlen(args[0])
	}
	if !args[0].CanIterateElements() {
		return cty.NilVal, errors.New("it takes a string or a collection")
	}
	return cty.NumberIntVal(int64(args[0].LengthInt())), nil
}

func one(args []cty.Value) (cty.Value, error) {
	if !isSequence(args[0]) || args[0].LengthInt() > 1 {
		return cty.NilVal, errors.New("it takes a list with at most one element")
	}
	return append(args[0].AsValueSlice(), valueOf(nil))[0], nil
}

func indexOf(args []cty.Value) (cty.Value, error) {
	if isSequence(args[0]) {
		if i := slices.IndexFunc(args[0].AsValueSlice(), args[1].RawEquals); i >= 0 {
			return cty.NumberIntVal(int64(i)), nil
		}
	}
	return cty.NilVal, errors.New("the item is not in the list")
}

func sum(args []cty.Value) (total cty.Value, err error) {
	total = cty.Zero
	for _, number := range args[0].AsValueSlice() {
		if total, err = stdlib.Add(total, number); err != nil {
			return cty.NilVal, err
		}
	}
	return total, nil
}

func allTrue(args []cty.Value) (cty.Value, error) {
	return cty.BoolVal(!slices.ContainsFunc(args[0].AsValueSlice(), func(v cty.Value) bool { return !v.RawEquals(cty.True) })), nil
}

func anyTrue(args []cty.Value) (cty.Value, error) {
	return cty.BoolVal(slices.ContainsFunc(args[0].AsValueSlice(), cty.True.RawEquals)), nil
}

func transpose(args []cty.Value) (cty.Value, error) {
	keys := map[string][]cty.Value{}
	for key, list := range args[0].Elements() {
		if list.IsNull() || slices.ContainsFunc(list.AsValueSlice(), cty.Value.IsNull) {
			return cty.NilVal, errors.New("it takes no nulls")
		}
		for _, element := range list.AsValueSlice() {
			keys[element.AsString()] = append(keys[element.AsString()], key)
		}
	}
	return site{}.grouped(keys, true), nil
}

func compareTimes(args []cty.Value) (cty.Value, error) {
	a, errA := time.Parse(time.RFC3339, args[0].AsString())
	b, errB := time.Parse(time.RFC3339, args[1].AsString())
	return cty.NumberIntVal(int64(a.Compare(b))), errors.Join(errA, errB)
}

func checkConstraint(args []cty.Value) (cty.Value, error) {
	given, errVersion := version.NewVersion(args[0].AsString())
	constraint, errConstraint := version.NewConstraint(args[1].AsString())
	if err := errors.Join(errVersion, errConstraint); err != nil {
		return cty.NilVal, err
	}
	return cty.BoolVal(constraint.Check(given)), nil
}

// coalesce is Terraform's, which passes over "" as well as null.
func coalesce(args []cty.Value) (cty.Value, error) {
	kind, _ := convert.UnifyUnsafe(mapped(args, cty.Value.Type))
	for _, v := range args {
		if !v.IsKnown() {
			return cty.DynamicVal, nil
		}
		if v.IsNull() || v.RawEquals(cty.StringVal("")) {
			continue
		}
		if kind == cty.NilType {
			return cty.NilVal, errors.New("its arguments differ in type")
		}
		return convert.Convert(v, kind)
	}
	return cty.NilVal, errors.New("all its arguments are null or empty")
}
