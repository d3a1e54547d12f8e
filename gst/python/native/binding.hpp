// Turns C++ functions into Python ones, on CPython's stable ABI.
#pragma once

#include <Python.h>

#include <cstring>
#include <exception>
#include <memory>
#include <string>
#include <typeinfo>
#include <utility>
#include <vector>

namespace cudatensor::python {

/// Python's error indicator is set, and says what went wrong.
struct Raised : std::exception {};

template <class T>
T* checked(T* result) {
  if (result == nullptr) throw Raised();
  return result;
}

/// Sets the Python exception that stands for a C++ one.
void set_error(const std::exception& error);

struct DropReference {
  void operator()(PyObject* object) const { Py_DecRef(object); }
};
using Object = std::unique_ptr<PyObject, DropReference>;

/// As Py_BuildValue; "N" takes over a released Object.
template <class... Values>
Object build(const char* format, Values... values) {
  return Object(checked(Py_BuildValue(format, values...)));
}

inline Object none() { return build(""); }
inline Object truth(bool value) { return Object(PyBool_FromLong(value)); }

/// None for null. Bytes that are not UTF-8, as a path may hold, survive the round trip.
inline Object text(const char* bytes) {
  return bytes != nullptr ? Object(checked(PyUnicode_DecodeFSDefault(bytes))) : none();
}

inline void append(const Object& list, const Object& item) {
  if (PyList_Append(list.get(), item.get()) != 0) throw Raised();
}

/// For whatever may wait, or take a lock that a streaming thread holds.
template <class Work>
void without_gil(const Work& work) {
  // Not a guard object: while Python exits, taking the GIL back unwinds a daemon thread.
  std::exception_ptr failure;
  PyThreadState* const thread = PyEval_SaveThread();
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  PyEval_RestoreThread(thread);
  if (failure) std::rethrow_exception(failure);
}

/// An opaque Python object that owns `value`. A parameter of type T& gets it back.
template <class T>
Object handle(T value) {
  const auto destroy = [](PyObject* capsule) {
    delete static_cast<T*>(PyCapsule_GetPointer(capsule, typeid(T).name()));
  };
  return Object(checked(PyCapsule_New(new T(std::move(value)), typeid(T).name(), destroy)));
}

template <class T>
decltype(auto) argument(PyObject* object) {
  if constexpr (std::is_same_v<T, PyObject*>) {
    return object;
  } else if constexpr (std::is_same_v<T, std::string>) {
    PyObject* bytes = nullptr;
    if (PyUnicode_FSConverter(object, &bytes) == 0) throw Raised();
    return std::string(PyBytes_AsString(Object(bytes).get()));
  } else if constexpr (std::is_integral_v<T>) {
    const long long number = PyLong_AsLongLong(object);
    if (PyErr_Occurred() != nullptr) throw Raised();
    if (std::in_range<T>(number)) return static_cast<T>(number);
    PyErr_Format(PyExc_OverflowError, "%lld is out of range", number);
    throw Raised();
  } else {
    return *static_cast<T*>(checked(PyCapsule_GetPointer(object, typeid(T).name())));
  }
}

/// The items in a `bytes`.
template <class T>
std::vector<T> items_of(PyObject* bytes) {
  const char* data = checked(PyBytes_AsString(bytes));
  std::vector<T> items(PyBytes_Size(bytes) / sizeof(T));
  if (!items.empty()) std::memcpy(items.data(), data, items.size() * sizeof(T));
  return items;
}

/// Those in a `list`.
inline std::vector<std::string> texts_of(PyObject* list) {
  std::vector<std::string> texts(PyList_Size(list));
  for (Py_ssize_t i = 0; i < std::ssize(texts); ++i)
    texts[i] = argument<std::string>(PyList_GetItem(list, i));
  return texts;
}

template <class Result, class... Parameters>
Object call_with_tuple(Result (*function)(Parameters...), PyObject* arguments) {
  return [&]<size_t... I>(std::index_sequence<I...>) {
    if constexpr (std::is_void_v<Result>) {
      function(argument<std::decay_t<Parameters>>(checked(PyTuple_GetItem(arguments, I)))...);
      return none();
    } else {
      return function(
          argument<std::decay_t<Parameters>>(checked(PyTuple_GetItem(arguments, I)))...);
    }
  }
  (std::index_sequence_for<Parameters...>());
}

/// `Function` returns an Object or nothing.
template <auto Function>
constexpr PyMethodDef method(const char* name) {
  const auto entry = [](PyObject* /*module*/, PyObject* arguments) -> PyObject* {
    try {
      return call_with_tuple(Function, arguments).release();
    } catch (const std::exception& error) {
      set_error(error);
      return nullptr;
    }
  };
  return {name, entry, METH_VARARGS, nullptr};
}

}  // namespace cudatensor::python
