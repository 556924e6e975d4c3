#!/bin/sh
# Prints shell.html with the given styles and modules inside it: all of a report but its data.
set -eu

# The Content-Security-Policy source that allows exactly this inline text.
policy_hash() {
    printf "'sha256-%s'" "$(printf %s "$1" | sha256sum | cut -c-64 | tr a-f A-F | basenc --base16 -d | base64)"
}

if grep -inE '</(script|style)|<!--' "$@" >&2; then
    echo "embed.sh: the text above would end its element in the page" >&2
    exit 1
fi

# base.css comes first, so that the other sheets can refine it.
style=$(cat base.css; for file; do case $file in base.css) ;; *.css) cat "$file" ;; esac; done)
boot=$(cat boot.js)

sed "s|@STYLE_HASH@|$(policy_hash "$style")|; s|@BOOT_HASH@|$(policy_hash "$boot")|" shell.html
printf '<style>%s</style>\n<script type="module">%s</script>\n' "$style" "$boot"
for file; do
    case $file in
    boot.js) ;;
    *.js) printf '<script type="text/plain" data-module="/%s">\n%s\n</script>\n' "$file" "$(cat "$file")" ;;
    esac
done
