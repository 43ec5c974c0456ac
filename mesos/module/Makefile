# Builds the module against an installed Mesos, whose version must be the master's.
MESOS_PREFIX ?= /usr/local
OUT ?= ../../bin/mesos
CXXFLAGS ?= -O2

# A Mesos that was built with bundled libraries installs their headers in the second directory.
FLAGS = -std=c++14 -fPIC -pthread -Wall -Wextra -Wno-deprecated-declarations \
	-isystem $(MESOS_PREFIX)/include -isystem $(MESOS_PREFIX)/lib/mesos/3rdparty/include

# Mesos's own symbols come from the master that loads it.
$(OUT)/liballot.so: $(patsubst %.cpp,$(OUT)/%.o,$(wildcard *.cpp))
	$(CXX) -shared -pthread $(LDFLAGS) -o $@ $^ -lcurl

$(OUT)/%.o: %.cpp $(wildcard *.hpp) $(MESOS_PREFIX)/include/mesos/version.hpp
	@mkdir -p $(OUT)
	$(CXX) $(FLAGS) $(CPPFLAGS) $(CXXFLAGS) -c -o $@ $<

$(MESOS_PREFIX)/include/mesos/version.hpp:
	$(error $(MESOS_PREFIX) has no Mesos headers; set MESOS_PREFIX to where Mesos is installed)
