# The Debian packages that `cpack` makes: tessera, and tessera-mpi where MPI was found.
set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "Tessera maintainers" CACHE STRING "The packages' Maintainer field")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/debian_layout.cmake)

set(CPACK_DEB_COMPONENT_INSTALL ON)
# The component `python` is laid out for a wheel.
get_cmake_property(CPACK_COMPONENTS_ALL COMPONENTS)
list(REMOVE_ITEM CPACK_COMPONENTS_ALL python)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# CPack's own list of shared libraries would offer our private copy of Arrow to other packages.
set(control ${PROJECT_BINARY_DIR}/debian)
file(WRITE ${control}/shlibs "libtessera 1 tessera (>= ${PROJECT_VERSION})\n")
set(CPACK_DEBIAN_MAIN_PACKAGE_CONTROL_EXTRA ${control}/shlibs)

set(CPACK_DEBIAN_MAIN_PACKAGE_NAME tessera)
set(CPACK_DEBIAN_MAIN_DESCRIPTION "The tessera command, with its manual, and the C++ library with its headers.")
# oneDNN is loaded on first use, so dpkg-shlibdeps cannot see it. Without it bf16 products are done in f32.
find_file(DNNL_VERSION_HEADER oneapi/dnnl/dnnl_version.h)
if(DNNL_VERSION_HEADER)
  file(STRINGS ${DNNL_VERSION_HEADER} major REGEX "define DNNL_VERSION_MAJOR")
  string(REGEX MATCH "[0-9]+" major "${major}")
  set(CPACK_DEBIAN_MAIN_PACKAGE_RECOMMENDS libdnnl${major})
endif()

set(CPACK_DEBIAN_MPI_PACKAGE_NAME tessera-mpi)
set(CPACK_DEBIAN_MPI_DESCRIPTION "The same commands, shared among the ranks of an MPI job.")
set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS "tessera (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_MPI_PACKAGE_RECOMMENDS openmpi-bin)

include(CPack)
