# A stand-in that names its files as qaic 01.00.51 does. It gives each interface, which is one line, the method that
# follows `long`.
for word; do shift; case $word in -D* | -I*) set -- "$@" "$word" ;; -*) ;; *.idl) idl=$word ;; *) out=$word ;; esac; done
file=$(basename "$idl" .idl)
text=$(cpp -nostdinc -dI "$@" "$idl") || exit
own=$(echo "$text" | awk -v own="\"$idl\"" '/^# [0-9]/ { is_own = $3 == own; next } is_own')
echo '#include <remote.h>' > "$out/$file.h"
echo "$own" | while read -r keyword name rest; do
    case $keyword in
    '#include') echo "#include $name" | sed 's/idl"/h"/' >> "$out/$file.h" ;;
    typedef) echo "typedef $name $rest" >> "$out/$file.h" ;;
    module) prefix=${name}_ ;;
    '};') prefix= ;;
    interface)
        name=$prefix$name
        method=${name}_$(echo "$rest" | sed 's/.*long \([a-z]*\).*/\1/')
        cat >> "$out/$file.h" <<END
#define ${name}_URI "file:///lib${file}_skel.so?${name}_skel_handle_invoke&_modver=1.0"
int $method(int x);
END
        cat > "$out/${name}_stub.c" <<END
#include "$file.h"
int $method(int x) { return remote_handle64_open(${name}_URI) ? -1 : x; }
END
        cat > "$out/${name}_skel.c" <<END
#include "$file.h"
int ${name}_skel_handle_invoke(int x) { return $method(x); }
END
        ;;
    '') ;;
    *) echo "$idl:1: parse error" >&2; exit 1 ;;
    esac
done
