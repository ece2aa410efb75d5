# Only go.sum is taken, so it has to fit go.mod as that is, also where it is not tidy.
cp go.mod .inspan-go.mod
cp go.sum .inspan-go.sum
go mod tidy
if ! cmp -s go.mod .inspan-go.mod; then
    cp .inspan-go.mod go.mod
    cp .inspan-go.sum go.sum
    go mod download
fi
