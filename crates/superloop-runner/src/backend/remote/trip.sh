# The far side of a trip. It lies in the trip's root, beside `terms` and the files.
#
# arrive   takes the place of the last trip, and its caches
# launch   runs the errand, and notes in `status` how that went
# collect  waits until its input closes, kills what still runs, and prints what goes back

cd "${0%/*}" && . ./terms || exit 1
line='
'

# Prints the directories under $1 that build tools and installers have made.
caches() {
    for dir in "$1"/*/ "$1"/.[!.]*/; do
        dir=${dir%/}
        if [ -L "$dir" ] || [ ! -d "$dir" ] || [ "${dir##*/}" = .git ]; then
            :
        elif [ "${dir##*/}" = node_modules ] || [ -f "$dir/CACHEDIR.TAG" ] || [ -f "$dir/pyvenv.cfg" ]; then
            printf '%s\n' "$dir"
        else
            caches "$dir"
        fi
    done
}

# Moves the home directory, and the caches that were not sent, out of the trip.
shelve() {
    [ -f sent ] && mkdir -p "../$shelf" || return 0
    sent=$line
    while IFS= read -r dir; do sent=$sent$dir$line; done < sent
    { echo home; caches "$top"; } | while IFS= read -r dir; do
        case $sent in *"$line$dir$line"*) continue ;; esac
        n=$((${n:-0} + 1))
        while [ -e "../$shelf/$n" ]; do n=$((n + 1)); done
        [ -d "$dir" ] && printf '%s\n' "$dir" > "../$shelf/$n.path" && mv "$dir" "../$shelf/$n"
    done
}

discard() {
    rm -rf "$@" 2> /dev/null || { chmod -R u+rwx "$@"; rm -rf "$@"; }
}

# Processes that left their group are known by a variable, where there is a /proc.
sweep() {
    # Some builds of BusyBox read past a NUL only when told to.
    echo x | grep -qz x 2> /dev/null && whole=-z || whole=
    for _ in 1 2 3 4 5 6 7 8 9 10; do
        found=$(grep -lsF $whole "$marker=" /proc/[0-9]*/environ)
        [ -n "$found" ] || break
        for file in $found; do file=${file#/proc/}; kill -KILL "${file%/environ}"; done
    done 2> /dev/null
}

case $1 in
arrive)
    for tool in mv rm; do command -v $tool > /dev/null || { echo "$tool: not found" >&2; exit 127; }; done
    if [ -n "$shelf" ]; then
        [ -f ../now/terms ] && (cd ../now && . ./terms && shelve)
        caches "$top" > sent
        for note in "../$shelf"/*.path; do
            [ -f "$note" ] && IFS= read -r dir < "$note" && [ ! -e "$dir" ] && mv "${note%.path}" "$dir" 2> /dev/null
        done
    fi
    mkdir -p home && cd .. && discard now shelf-* && mv next now
    ;;
launch)
    . ./errand && rm -f errand && echo $$ > leader || exit 1
    [ -e stop ] && exit 1
    for program in $needs; do
        command -v "$program" > /dev/null || { echo "missing $program" > status; exit 127; }
    done
    # The command may signal its whole group.
    trap : HUP INT TERM
    (export "$marker=1"; errand)
    code=$?
    kill -TERM -$$ 2> /dev/null
    sweep
    echo "exit $code" > status
    exit $code
    ;;
collect)
    trap '' HUP INT TERM
    read -r _
    : > stop
    # After a crash, the number may be another process's.
    [ "$2" = live ] && [ -f leader ] && read -r leader < leader && kill -KILL "-$leader" 2> /dev/null
    sweep
    rm -f errand leader
    : >> status
    for file in $memory; do
        [ -f "$file" ] && while read -r key count; do
            [ "$key" = oom_kill ] && [ "$count" != 0 ] && echo out-of-memory >> status
        done < "$file"
    done
    shelve
    eval "set -- $returned"
    for dir; do [ -d "$dir" ] && [ ! -L "$dir" ] || { rm -f "$dir"; mkdir -p "$dir"; }; done
    # A login shell may have printed something first.
    printf '\n%s\n' "$marker"
    exec tar -cf - "$@" status
    ;;
esac
