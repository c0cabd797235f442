# cmake -DOUTPUT=file.cpp -DSOURCES="a;b" -P embed_sources.cmake
# Writes the definition of device_sources(), so that the program carries the files that NVRTC includes.
set(entries "")
foreach(source IN LISTS SOURCES)
  get_filename_component(name "${source}" NAME)
  file(READ "${source}" text)
  string(APPEND entries "      {\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"generate/device_sources.h\"

const std::vector<cacheprobe::DeviceSource>& cacheprobe::device_sources() {
  static const std::vector<DeviceSource> sources{
${entries}  };
  return sources;
}
")
