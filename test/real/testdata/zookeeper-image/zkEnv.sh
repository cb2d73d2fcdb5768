# Read by ZooKeeper's own zkServer.sh and zkCli.sh.
JAVA=$(echo /usr/lib/jvm/java-17-*/bin/java)
ZOOCFGDIR=/conf
ZOOCFG=/conf/zoo.cfg
ZOO_LOG_DIR=/logs
CLASSPATH=/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar
SERVER_JVMFLAGS="-Xmx${ZK_SERVER_HEAP:-1000}m $SERVER_JVMFLAGS"
# Several servers share few cores, so they compile and collect as cheaply as they can.
JVMFLAGS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Dorg.slf4j.simpleLogger.showDateTime=true"
JVMFLAGS+=" -Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS"
JMXDISABLE=true
