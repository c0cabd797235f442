# cmake -DFUNCTION=name -DOUTPUT=file.cpp -DFILES="a;b" -P embed_files.cmake
# Writes the definition of one of the functions of harness/core/support/embedded.h.
set(entries "")
foreach(file IN LISTS FILES)
  get_filename_component(name "${file}" NAME)
  file(READ "${file}" text)
  string(APPEND entries "      {\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"core/support/embedded.h\"

const std::vector<cacheprobe::EmbeddedFile>& cacheprobe::core::${FUNCTION}() {
  static const std::vector<EmbeddedFile> files{
${entries}  };
  return files;
}
")
