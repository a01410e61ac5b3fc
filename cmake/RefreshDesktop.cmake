# Run while installing. A desktop learns of the file type and its program from caches, which these tools write.
# With DESTDIR, that is left to whoever installs the package.
if("$ENV{DESTDIR}" STREQUAL "" AND EXISTS ${CMAKE_INSTALL_PREFIX}/share/applications/graphstep.desktop)
  execute_process(COMMAND update-mime-database ${CMAKE_INSTALL_PREFIX}/share/mime OUTPUT_QUIET ERROR_QUIET)
  execute_process(COMMAND update-desktop-database ${CMAKE_INSTALL_PREFIX}/share/applications OUTPUT_QUIET ERROR_QUIET)
endif()
