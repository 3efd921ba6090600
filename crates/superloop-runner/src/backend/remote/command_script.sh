# The remote half of a remote command. It is in the command's root, beside `terms` and the files.
#
# arrive   replaces the previous command's root, and takes over its caches
# launch   runs the command script, and records the result in `status`
# collect  waits until its input closes, kills what still runs, and prints the archive to return
# sweep    only kills

cd "${0%/*}" && . ./terms || exit 1
line='
'

# Prints the directories under $1 that build tools and installers have made and, with $2, all others too.
caches() {
    for dir in "$1"/*/ "$1"/.[!.]*/; do
        dir=${dir%/}
        if [ -L "$dir" ] || [ ! -d "$dir" ] || [ "${dir##*/}" = .git ]; then
            :
        elif [ "${dir##*/}" = node_modules ] || [ -f "$dir/CACHEDIR.TAG" ] || [ -f "$dir/pyvenv.cfg" ]; then
            printf '%s\n' "$dir"
        else
            [ -z "$2" ] || printf '%s\n' "$dir"
            caches "$dir" "$2"
        fi
    done
}

# Moves the home directory, and the caches that were not sent, out of the command's root.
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

# When each file last changed in any way, which no process can set. There are two kinds of `stat`.
stamps() {
    if stat -c %z . > /dev/null; then set -- -c "$1 %z|%i|%n"; else set -- -f "$1 %Fc|%i|%N"; fi
    find "$watched" \( -name .git -o -name node_modules \) -prune -o -type f -exec stat "$@" {} +
} 2> /dev/null

case $1 in
arrive)
    for tool in mv rm; do command -v $tool > /dev/null || { echo "$tool: not found" >&2; exit 127; }; done
    if [ -n "$shelf" ]; then
        # The last command may have outlived its connection.
        [ -f ../now/terms ] && (cd ../now && . ./terms && sweep; shelve)
        caches "$top" all > sent
        for note in "../$shelf"/*.path; do
            [ -f "$note" ] && IFS= read -r dir < "$note" && [ ! -e "$dir" ] && mv "${note%.path}" "$dir" 2> /dev/null
        done
    fi
    # The engine hides these in all that it keeps.
    for name in $keys; do eval "printf '\nkey %s\n' \"\$$name\""; done
    mkdir -p home && cd .. && discard now shelf-* && mv next now
    ;;
launch)
    . ./errand && rm -f errand && echo $$ > leader || exit 1
    [ -e stop ] && exit 1
    for program in $needs; do
        (enter && command -v "$program" > /dev/null) || { echo "missing $program" > status; exit 127; }
    done
    if [ -n "$watched" ]; then
        before=$(stamps was)
        [ -n "$before" ] || { command -v find && command -v stat; } > /dev/null || before=unwatched
        # A `stat` that knows only whole seconds would miss a change within this one.
        case $(stat -c %z leader 2> /dev/null) in *.000000000*) sleep 1 ;; esac
    fi
    # The command may signal its whole group.
    trap : HUP INT TERM
    (export "$marker=1"; enter && errand)
    code=$?
    kill -TERM -$$ 2> /dev/null
    sweep
    { [ -z "$watched" ] || { printf '%s\n' "$before"; stamps is; }; echo "exit $code"; } > status
    exit $code
    ;;
collect)
    trap '' HUP INT TERM
    read -r _
    : > stop
    # After a crash, the number may be another process's.
    if [ "$2" = live ] && [ -f leader ] && read -r leader < leader; then
        kill -0 "$leader" || [ -e status ] || echo killed > status
        kill -KILL "-$leader"
    fi 2> /dev/null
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
    chmod -R u+rX "$@" status 2> /dev/null
    # A login shell may have printed something first.
    printf '\n%s\n' "$marker"
    exec tar -cf - "$@" status
    ;;
sweep)
    sweep
    ;;
esac
