# `cmake --install`, the tarball, the .deb, the RPM and the wheel. All have the same layout, since
# the shim finds the resolver at ../bin/dlmend, and none of them turns the shim on.
set(bin bin)
set(data "")
if(SKBUILD)
  set(bin ${SKBUILD_SCRIPTS_DIR})
  set(data ${SKBUILD_DATA_DIR}/)
endif()
set(doc ${data}share/doc/dlmend)

install(TARGETS dlmend RUNTIME DESTINATION ${bin})
install(TARGETS dlmend_shim LIBRARY DESTINATION ${data}lib)
configure_file(packaging/dlmend.1.in dlmend.1 @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/dlmend.1 DESTINATION ${data}share/man/man1)
install(FILES packaging/completions/dlmend.bash DESTINATION ${data}share/bash-completion/completions
        RENAME dlmend)
install(FILES packaging/completions/dlmend.zsh DESTINATION ${data}share/zsh/site-functions
        RENAME _dlmend)
if(NOT SKBUILD)
  configure_file(packaging/modulefile.in modulefile @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/modulefile DESTINATION share/modulefiles/dlmend
          RENAME ${PROJECT_VERSION})
endif()
install(FILES README.md CHANGELOG.md CONTRIBUTING.md packaging/THIRD-PARTY-NOTICES.md DESTINATION ${doc})
install(FILES config/README.md DESTINATION ${doc}/config)
install(FILES tests/README.md DESTINATION ${doc}/tests)
install(DIRECTORY docs examples DESTINATION ${doc} USE_SOURCE_PERMISSIONS)

# The notices of the very packages that were linked in, and the licences that they refer to.
foreach(package libc6 libelf-dev zlib1g-dev libzstd-dev libabsl-dev libtomlplusplus-dev libcli11-dev
                nlohmann-json3-dev libutfcpp-dev libstdc++6)
  file(REAL_PATH /usr/share/doc/${package}/copyright notice)
  if(EXISTS ${notice})
    install(FILES ${notice} DESTINATION ${doc}/licenses RENAME ${package}.txt)
  else()
    list(APPEND without_notice ${package})
  endif()
endforeach()
foreach(licence Apache-2.0 GPL-2 GPL-3 LGPL-2.1 LGPL-3)
  install(FILES /usr/share/common-licenses/${licence} DESTINATION ${doc}/licenses OPTIONAL)
endforeach()
if(without_notice)
  message(STATUS "No Debian copyright file for ${without_notice}: add theirs before you distribute")
endif()

set(CPACK_GENERATOR TGZ DEB)
find_program(RPMBUILD rpmbuild)
if(RPMBUILD)
  list(APPEND CPACK_GENERATOR RPM)
endif()
set(description "A preloaded library and a command for ML and HPC jobs. Installing it turns nothing on.")
set(CPACK_PACKAGE_CONTACT "The dlmend maintainers")
set(CPACK_PACKAGE_VENDOR ${CPACK_PACKAGE_CONTACT})
set(CPACK_PACKAGE_FILE_NAME dlmend-${PROJECT_VERSION}-linux-${DLMEND_ARCH})
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/debian-layout.cmake)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.17)")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION ${description})
if(NOT DLMEND_STATIC)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()
if(DLMEND_ARCH STREQUAL "aarch64")
  set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE arm64)
else()
  set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE amd64)
endif()

set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_ARCHITECTURE ${DLMEND_ARCH})
set(CPACK_RPM_PACKAGE_DESCRIPTION ${description})
set(CPACK_RPM_PACKAGE_GROUP Applications/System)
set(CPACK_RPM_PACKAGE_LICENSE Unspecified) # rpm insists on the field
set(CPACK_RPM_PACKAGE_RELOCATABLE ON)
set(CPACK_RPM_COMPRESSION_TYPE xz) # RHEL 7 cannot read zstd
set(CPACK_RPM_PACKAGE_AUTOPROV no)
if(DLMEND_STATIC) # or the examples' interpreters would be required too
  set(CPACK_RPM_PACKAGE_AUTOREQ no)
  set(CPACK_RPM_PACKAGE_REQUIRES "glibc >= 2.17")
endif()
# The files stay as they are in the other packages, wherever rpmbuild runs.
set(CPACK_RPM_SPEC_INSTALL_POST /bin/true)
set(CPACK_RPM_SPEC_MORE_DEFINE "%define _build_id_links none")
# Directories that other packages own.
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION
    /usr/share/man /usr/share/man/man1 /usr/share/modulefiles /usr/share/zsh
    /usr/share/zsh/site-functions /usr/share/bash-completion /usr/share/bash-completion/completions)
include(CPack)
