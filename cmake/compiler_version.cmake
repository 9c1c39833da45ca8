# Writes OUTPUT, which defines the graph compiler's version as a hash of the files that LIST names. A saved
# plan then goes stale whenever the compiler may have changed, and nobody has to remember to say so.
file(STRINGS ${LIST} sources)
foreach(source IN LISTS sources)
  file(SHA256 ${source} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA256 version "${hashes}")
string(SUBSTRING ${version} 0 16 version)
file(WRITE ${OUTPUT} "#include \"formats/cache/plan_file.h\"

std::string_view rehearse::detail::compiler_version() { return \"${version}\"; }
")
