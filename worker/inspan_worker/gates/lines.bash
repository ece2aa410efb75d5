# Run the command in $1 as make would: every line has to succeed. Under -e alone, a failure in `a && b` or `! a` goes
# unnoticed unless that line is the last. A line that leaves a quote, a block or a heredoc open takes the next with it.
inspan_rest=$1$'\n' inspan_chunk=
set --
while [ -n "$inspan_rest" ]; do
    inspan_chunk+=${inspan_rest%%$'\n'*}$'\n'
    inspan_rest=${inspan_rest#*$'\n'}
    if [ -z "$inspan_rest" ] || [[ $inspan_chunk != *$'\\\n' && -z $("$BASH" -n <<<"$inspan_chunk" 2>&1) ]]; then
        eval "$inspan_chunk"
        inspan_chunk=
    fi
done
