# A CMake project of its own, which finds an installed libredundancy through pkg-config:
#     cmake -B build && cmake --build build && build/example
cmake_minimum_required(VERSION 3.18)

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 75) # with PTX, which every later GPU can run
endif()
project(example LANGUAGES CXX CUDA)

find_package(PkgConfig REQUIRED)
pkg_check_modules(redundancy REQUIRED IMPORTED_TARGET redundancy)

add_executable(example ../../launch.cu)
target_link_libraries(example PRIVATE PkgConfig::redundancy)

# The static runtime works too, but `rk emulate` can stand in only for the shared one.
set_target_properties(example PROPERTIES CUDA_RUNTIME_LIBRARY Shared)
