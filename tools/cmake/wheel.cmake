# What changes when pip builds. The command and its files go to the wheel's data, which pip copies to the
# environment's prefix. So they lie as after `cmake --install`, and the command starts without Python.
set(TESSERA_BUNDLE "" CACHE PATH "From tools/wheel: the libraries to carry in lib/, and their notices in licenses/")

set(CMAKE_INSTALL_BINDIR ${SKBUILD_DATA_DIR}/bin)
set(CMAKE_INSTALL_LIBDIR ${SKBUILD_DATA_DIR}/libexec)  # pip install --target would drop lib
set(CMAKE_INSTALL_DATAROOTDIR ${SKBUILD_DATA_DIR}/share)

execute_process(COMMAND ${Python_EXECUTABLE} -c "import importlib.metadata as m; print(m.distribution('pyarrow').locate_file(''))"
  OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(folder)
  set(TESSERA_PYARROW ${folder})
endif()

if(TESSERA_BUNDLE)
  # The oldest systems' libstdc++ lacks parts of C++20, so each binary has a copy that no other code can see.
  # RPATH, unlike RUNPATH, comes before a cluster's LD_LIBRARY_PATH.
  add_link_options(-static-libstdc++ LINKER:--exclude-libs,ALL LINKER:--gc-sections LINKER:--as-needed
    LINKER:--disable-new-dtags)
  set(SPDLOG_LIBRARY spdlog::spdlog_header_only)
  set(CMAKE_BUILD_RPATH ${TESSERA_BUNDLE}/lib)
  install(DIRECTORY ${TESSERA_BUNDLE}/lib/ DESTINATION ${CMAKE_INSTALL_LIBDIR}/tessera COMPONENT main)
else()
  # Libraries may come from a conda environment or a cluster's modules.
  set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
endif()
