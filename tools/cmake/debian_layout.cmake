# CPack runs this on the staged files. Debian compresses man pages, and its zsh has another folder for packages.
set(share ${CPACK_TEMPORARY_DIRECTORY}/main/usr/share)
execute_process(COMMAND gzip -9n ${share}/man/man1/tessera.1 COMMAND_ERROR_IS_FATAL ANY)
file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
